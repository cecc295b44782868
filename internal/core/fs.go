package core

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"

	"github.com/gofrs/flock"
)

// FS changes files. Nothing that it does outlasts a power cut until the file,
// for its content, or the folder, for its names, has been synced. Reading needs
// no stand-in: use package os.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	Mkdir(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	SyncDir(name string) error
	// Lock takes an existing file's lock until the result is closed or the
	// process ends. It returns nil and no error if the lock is held elsewhere.
	Lock(name string) (io.Closer, error)
}

// File is the part of [os.File] that a sink needs.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

type osFS struct{}

func (osFS) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	f, err := os.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (osFS) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(name, perm) }
func (osFS) Rename(from, to string) error              { return os.Rename(from, to) }
func (osFS) Remove(name string) error                  { return os.Remove(name) }

func (osFS) SyncDir(name string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be opened for flushing there
	}
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osFS) Lock(name string) (io.Closer, error) {
	lock := flock.New(name, flock.SetFlag(os.O_RDWR))
	if held, err := lock.TryLock(); !held {
		return nil, err
	}
	return lock, nil
}
