//go:build !unix

package file

import (
	"fmt"
	"os"
	"time"
)

// stampOf returns what a change to f alters, and when the last one was.
func stampOf(f *os.File) (string, time.Time, error) {
	info, err := f.Stat()
	if err != nil {
		return "", time.Time{}, err
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), info.ModTime(), nil
}
