package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/format/body"
	"github.com/tranche/tranche/internal/httpcall"
)

func (b *burst) request(ctx context.Context, l *link) error {
	for i, m := range b.messages {
		if m == nil {
			continue
		}
		reply, err := l.conn.RequestMsgWithContext(ctx, m)
		if err == nil {
			err = judgeReply(reply.Header)
		}
		if err == nil && !b.outlet.settings.Unread {
			b.reply, err = body.Parse(reply.Header.Get("Content-Type"), reply.Data)
		}
		switch class, _ := core.Classify(err); {
		case class == core.Rejected:
			b.refused[i] = err
		case errors.Is(err, nats.ErrNoResponders):
			return tranche.Transient(errors.New("no service listens on the subject"))
		case err != nil:
			return err
		}
		b.messages[i] = nil
	}
	return nil
}

// judgeReply reads the headers in which a NATS service reports an error. Its codes are HTTP's by custom.
func judgeReply(h nats.Header) error {
	code, text := h.Get("Nats-Service-Error-Code"), h.Get("Nats-Service-Error")
	if code == "" && text == "" {
		return nil
	}
	err := errors.New(httpcall.Shorten(core.Redact(fmt.Sprintf("the service answered %s: %s", code, text)), 300))
	switch status, _ := strconv.Atoi(code); {
	case status == 400, status == 413, status == 422:
		return tranche.Reject(err)
	case status == 429:
		return tranche.RetryAfter(0, err)
	case status == 408, status == 409, status/100 == 5:
		return tranche.Transient(err)
	}
	return err
}
