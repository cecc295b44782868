// Package natsjob gives job files the key nats.
package natsjob
