package trigger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// file is one that a watch has found.
type file struct {
	path string
	// stamp changes with its content, and changed is also when it was last moved or had its owner set.
	stamp   string
	changed time.Time
}

// list returns the files that match, oldest first. Hidden ones are what a sender is still writing.
func (w *watcher) list() (files []file, _ error) {
	paths, err := filepath.Glob(w.Watch.Path)
	for _, path := range paths {
		if strings.HasPrefix(filepath.Base(path), ".") || w.Watch.Ready != "" && strings.HasSuffix(path, w.Watch.Ready) {
			continue
		}
		if f, ok := fileAt(path); ok {
			files = append(files, f)
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return a.changed.Compare(b.changed) })
	return files, err
}

// gone reports false for a file whose folder cannot be seen, as when a share is not mounted.
func gone(path string) bool {
	_, file := os.Lstat(path)
	_, folder := os.Stat(filepath.Dir(path))
	return errors.Is(file, fs.ErrNotExist) && folder == nil
}

// marker returns the file that says that this one is whole, or "".
func (w *watcher) marker(path string) string {
	for _, stem := range []string{path, strings.TrimSuffix(path, filepath.Ext(path))} {
		if _, err := os.Stat(stem + w.Watch.Ready); err == nil && w.Watch.Ready != "" {
			return stem + w.Watch.Ready
		}
	}
	return ""
}

// archive moves a file without replacing another, and returns where to. It returns "" if the file has changed or gone meanwhile.
func (w *watcher) archive(f file, run string) (string, error) {
	if err := os.MkdirAll(w.Watch.Done, 0o777); err != nil {
		return "", err
	}
	if now, _ := fileAt(f.path); now != f {
		return "", nil
	}
	// The marker goes first. Were it to stay, the next file of this name would pass for whole.
	if marker := w.marker(f.path); marker != "" {
		if err := os.Remove(marker); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	name, ext, _ := strings.Cut(filepath.Base(f.path), ".")
	to := filepath.Join(w.Watch.Done, filepath.Base(f.path))
	for !gone(to) {
		name += "." + unsafe.ReplaceAllString(run, "_")
		to = filepath.Join(w.Watch.Done, strings.TrimSuffix(name+"."+ext, "."))
	}
	err := os.Rename(f.path, to)
	if errors.Is(err, syscall.EXDEV) {
		err = moveAcross(f.path, to)
	}
	if err != nil && gone(f.path) {
		return "", nil // another server was first
	} else if err != nil {
		return "", err
	}
	return to, nil
}

func moveAcross(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	hidden := filepath.Join(filepath.Dir(to), ".tranche-"+filepath.Base(to)+".tmp")
	out, err := os.Create(hidden)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err = errors.Join(err, out.Sync(), out.Close()); err == nil {
		err = os.Rename(hidden, to)
	}
	if err != nil {
		return err
	}
	return os.Remove(from)
}
