package stack

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A tether ties child processes to this one, however this one ends.
//
// macOS has no parent-death signal. So the children share a process group with a shell that
// reads a pipe from us, and kills its group when the kernel closes that pipe. The group also
// hides a terminal's Ctrl-C from the children, which lets us stop them in order.
type tether struct {
	shell *exec.Cmd
	pipe  io.Closer
}

func newTether() (*tether, error) {
	shell := &exec.Cmd{
		Path:        "/bin/sh",
		Args:        []string{"sh", "-c", "read -r line; kill -s KILL 0"},
		Env:         []string{},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("starting the shell that ends leftover processes: %w", err)
	}
	return &tether{shell: shell, pipe: pipe}, nil
}

// cut kills whatever still runs.
func (t *tether) cut() {
	_ = t.pipe.Close()
	_ = t.shell.Wait() // It kills itself too.
}

// start runs a program with nothing of our environment.
func (t *tether) start(args, env []string, log *os.File) (*process, error) {
	p := &process{done: make(chan struct{}), cmd: &exec.Cmd{
		Path:        args[0],
		Args:        args,
		Env:         append([]string{}, env...), // A nil Env would inherit ours.
		Stdout:      log,
		Stderr:      log,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: t.shell.Process.Pid},
	}}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set once done is closed
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.done
}

// terminate sends SIGTERM, and reports an exit that is late or has a status other than 0.
func (p *process) terminate(grace time.Duration) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // If the process has ended, its status tells.
	select {
	case <-p.done:
		return p.err
	case <-time.After(grace):
		p.kill()
		return fmt.Errorf("still running %s after SIGTERM", grace)
	}
}
