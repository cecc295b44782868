//go:build unix

package child

import (
	"errors"
	"os/exec"
	"syscall"
)

// start puts cmd in a process group with a watcher, which kills the group when its
// input ends: on release, or when this process dies, even by kill -9. The group
// also keeps a terminal's Ctrl-C from the program, so that it can finish its calls.
func start(cmd *exec.Cmd) (release func(), _ error) {
	watcher := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read _; kill -KILL 0`)
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	life, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if errors.Is(err, syscall.ENOENT) {
		// There is no shell, as in a bare container. The end of its input is then all that tells the program.
		return func() {}, cmd.Start()
	} else if err != nil {
		return nil, err
	}
	release = func() {
		_ = life.Close()
		_ = watcher.Wait() // it has killed itself
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watcher.Process.Pid}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
