package file

import "hash/crc32"

// checksum is two CRCs side by side. Each runs at the speed of memory and can
// go on from its value; together they leave a change one chance in 2^64 to go unseen.
type checksum uint64

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (c checksum) with(data []byte) checksum {
	high := crc32.Update(uint32(c>>32), castagnoli, data)
	return checksum(high)<<32 | checksum(crc32.Update(uint32(c), crc32.IEEETable, data))
}

// Write adds data to the checksum.
func (c *checksum) Write(data []byte) (int, error) {
	*c = c.with(data)
	return len(data), nil
}
