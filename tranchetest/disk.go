package tranchetest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/core"
)

// disk changes real files, and remembers what of them would outlast a power cut.
type disk struct {
	mu sync.Mutex
	// now and durable map each path that was touched to its file, or to nil.
	now, durable map[string]*inode
}

type inode struct {
	dir            bool
	content, saved []byte
}

func newDisk() *disk { return &disk{now: map[string]*inode{}, durable: map[string]*inode{}} }

// change runs do with the paths made absolute and known. What was there before counts as durable.
func (d *disk) change(do func(paths ...string) error, paths ...string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range paths {
		path, err := filepath.Abs(paths[i])
		if err != nil {
			return err
		}
		if _, known := d.now[path]; !known {
			var node *inode
			if info, err := os.Stat(path); err == nil {
				content, _ := os.ReadFile(path) // none for a folder
				node = &inode{info.IsDir(), content, slices.Clone(content)}
			}
			d.now[path], d.durable[path] = node, node
		}
		paths[i] = path
	}
	return do(paths...)
}

// cutPower takes back all that was not synced. If hollow is set, it is as on a
// file system that saved the names and lengths but not the data.
func (d *disk) cutPower(hollow bool) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if hollow {
		d.durable = maps.Clone(d.now)
	}
	for _, path := range slices.Sorted(maps.Keys(d.durable)) {
		node := d.durable[path]
		if parent, known := d.durable[filepath.Dir(path)]; known && parent == nil {
			node, d.durable[path] = nil, nil
		}
		switch {
		case node == nil:
			err = errors.Join(err, os.RemoveAll(path))
		case node.dir:
			err = errors.Join(err, os.MkdirAll(path, 0o777))
		default:
			if hollow {
				node.saved = resize(node.saved, len(node.content))
			}
			node.content = slices.Clone(node.saved)
			err = errors.Join(err, os.WriteFile(path, node.content, 0o666))
		}
	}
	d.now = maps.Clone(d.durable)
	return err
}

func resize(data []byte, size int) []byte {
	return append(data, make([]byte, max(0, size-len(data)))...)[:size]
}

// diskView is a disk as one process has it, with an effect before each change.
type diskView struct {
	*disk
	effect func(name string) error
}

func (v diskView) apply(name string, do func(paths ...string) error, paths ...string) error {
	if err := v.effect("file: " + name); err != nil {
		return &fs.PathError{Op: name, Path: paths[0], Err: err}
	}
	return v.change(do, paths...)
}

func (v diskView) OpenFile(name string, flag int, perm fs.FileMode) (file core.File, _ error) {
	err := v.apply("open", func(p ...string) error {
		f, err := os.OpenFile(p[0], flag, perm)
		if err != nil {
			return err
		}
		if v.now[p[0]] == nil {
			v.now[p[0]] = new(inode)
		} else if flag&os.O_TRUNC != 0 {
			v.now[p[0]].content = nil
		}
		file = &diskFile{f, v, v.now[p[0]]}
		return nil
	}, name)
	return file, err
}

func (v diskView) Mkdir(name string, perm fs.FileMode) error {
	return v.apply("mkdir", func(p ...string) (err error) {
		if err = os.Mkdir(p[0], perm); err == nil {
			v.now[p[0]] = &inode{dir: true}
		}
		return err
	}, name)
}

func (v diskView) Rename(from, to string) error {
	return v.apply("rename", func(p ...string) (err error) {
		if err = os.Rename(p[0], p[1]); err == nil {
			v.now[p[0]], v.now[p[1]] = nil, v.now[p[0]]
		}
		return err
	}, from, to)
}

func (v diskView) Remove(name string) error {
	return v.apply("remove", func(p ...string) (err error) {
		if err = os.Remove(p[0]); err == nil {
			v.now[p[0]] = nil
		}
		return err
	}, name)
}

func (v diskView) SyncDir(name string) error {
	return v.apply("sync folder", func(p ...string) error {
		for path, node := range v.now {
			if filepath.Dir(path) == p[0] {
				v.durable[path] = node
			}
		}
		_, err := os.Stat(p[0])
		return err
	}, name)
}

func (diskView) Lock(name string) (io.Closer, error) { return core.Real().FS.Lock(name) }

type diskFile struct {
	file *os.File
	view diskView
	node *inode
}

func (f *diskFile) apply(name string, do func() error) error {
	return f.view.apply(name, func(...string) error { return do() }, f.file.Name())
}

// WriteAt has an effect in its middle too, so that a write can be torn.
func (f *diskFile) WriteAt(data []byte, offset int64) (written int, err error) {
	for _, end := range []int{len(data) / 2, len(data)} {
		if err == nil {
			err = f.apply("write", func() error {
				at := int(offset) + written
				n, err := f.file.WriteAt(data[written:end], int64(at))
				f.node.content = resize(f.node.content, max(len(f.node.content), at+n))
				written += copy(f.node.content[at:], data[written:written+n])
				return err
			})
		}
	}
	return written, err
}

func (f *diskFile) Truncate(size int64) error {
	return f.apply("truncate", func() error {
		f.node.content = resize(f.node.content, int(size))
		return f.file.Truncate(size)
	})
}

func (f *diskFile) Sync() error {
	return f.apply("sync", func() error {
		f.node.saved = slices.Clone(f.node.content)
		return nil
	})
}

func (f *diskFile) Close() error { return f.file.Close() }
