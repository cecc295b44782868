//go:build !unix

package child

import "os/exec"

// start leaves it to the end of its input to tell the program that this process has died.
func start(cmd *exec.Cmd) (release func(), _ error) { return func() {}, cmd.Start() }
