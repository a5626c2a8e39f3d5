package main

import (
	"context"
	"fmt"
	"strings"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/internal/cli"
)

func (d *demo) why(ctx context.Context) error {
	d.act("Why: all of this is in one file, which still explains the pod that fell back, though it is long gone")
	if err := scenario.Replay(ctx, d.addresses, d.recording); err != nil {
		return err
	}
	for _, command := range []string{"replay " + recordingPath, "why pod " + d.fellBack + " --from " + recordingPath} {
		args := strings.Fields(command)
		args[len(args)-1] = d.recording
		var out strings.Builder
		status := cli.Run(args, strings.NewReader(""), &out, &out)
		d.print("\n$ bin/joiner %s\n%s", command, strings.TrimSpace(out.String()))
		if status != 0 {
			return fmt.Errorf("joiner %s exited with status %d", args[0], status)
		}
	}
	return nil
}
