package program

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche"
)

// pipeRoom is what any pipe takes without a reader.
const pipeRoom = 4096

// exchange writes a line and reads one. After an error the program is gone.
func (p *process) exchange(ctx context.Context, line []byte, timeout time.Duration) (string, error) {
	slow, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	keep := context.AfterFunc(slow, func() { _ = p.End(0) })
	// A failed write shows as the end of the output. A long line is written aside, since the program may answer as it reads.
	if len(line) <= pipeRoom {
		_, _ = p.In.Write(line)
	} else {
		go func() { _, _ = p.In.Write(line) }()
	}
	answered := p.lines.Scan()
	if keep() && answered {
		return p.lines.Text(), nil
	}
	exit := p.End(time.Second)
	switch {
	case errors.Is(p.lines.Err(), bufio.ErrTooLong):
		return "", errors.New("wrote a line of more than 64 MiB")
	case slow.Err() != nil:
		return "", tranche.Transient(fmt.Errorf("did not answer within %s; it must write one line for each that it reads, and flush it", timeout))
	case exit == nil:
		return "", tranche.Transient(errors.New("ended before it answered; it must go on until its input ends"))
	}
	return "", tranche.Transient(fmt.Errorf("died: %w", exit))
}
