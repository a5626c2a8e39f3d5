package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// logTime is RFC 3339, so that a printed time can be given to --at.
const logTime = "2006-01-02T15:04:05.000Z07:00"

type eventsOptions struct {
	source            sourceOptions
	span              rangeOptions
	follow, all       bool
	types             []string
	pod, node, launch string
	output            format
}

func newEvents() *cobra.Command {
	o := eventsOptions{output: formatTable}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List or follow the log's events",
		Long: `List the log's events, a line each. Routine ones, such as heartbeats and updates of running pods, are
left out unless a filter or --all asks for them. An event must pass every filter that is given.

With -o json each line is one object, which also holds the event itself.`,
		Example: `  # Watch Joiner work
  joiner events --follow --since 5m

  # Which launches failed in the last hour?
  joiner events --since 1h --type launch.failed

  # All that a recording says of one pod
  joiner events --from incident.jlog --pod shop/web-0`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "keep waiting for new events")
	flags.BoolVar(&o.all, "all", false, "show routine events too")
	o.span.addFlags(cmd)
	flags.StringSliceVar(&o.types, "type", nil, "only events of these `types`, such as launch.failed, launch or '*.deleted'")
	flags.StringVar(&o.pod, "pod", "", "only events of this pod, as `NAMESPACE/NAME` or UID")
	flags.StringVar(&o.node, "node", "", "only events of this node, by `name` or instance ID")
	flags.StringVar(&o.launch, "launch", "", "only events of the launch with this `ID`")
	o.output.addFlag(cmd)
	o.source.addFlags(cmd)
	// These fail only for flags that do not exist.
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(story.Types(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("pod", o.source.complete(story.KindPod))
	_ = cmd.RegisterFlagCompletionFunc("node", o.source.complete(story.KindNode))
	return cmd
}

func (o *eventsOptions) run(cmd *cobra.Command) error {
	span, err := o.span.get()
	if err != nil {
		return err
	}
	span.Follow = o.follow
	return o.source.read(cmd, func(ctx context.Context, s *opened) error {
		filters, err := o.filters(ctx, s)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		printer := &eventPrinter{out: out, format: o.output, colours: paletteFor(cmd.OutOrStdout())}
		err = o.list(ctx, s, span, filters, printer)
		if flushErr := out.Flush(); flushErr != nil {
			return outputFailed(flushErr)
		}
		if o.follow && errors.Is(ctx.Err(), context.Canceled) {
			return nil // the usual way to stop
		}
		if s.meter.stop(); err == nil && printer.printed == 0 {
			remark(cmd, "note", []string{"no event matches"})
		}
		return err
	})
}

func (o *eventsOptions) filters(ctx context.Context, s *opened) ([]story.Match, error) {
	var filters []story.Match
	if len(o.types) > 0 {
		match, err := story.OfTypes(o.types)
		if err != nil {
			return nil, err
		}
		filters = append(filters, match)
	}
	if o.pod != "" {
		filters = append(filters, story.OfPod(podName(o.pod)))
	}
	if o.node != "" {
		// A node is launched before it has a name, so look up its instance first.
		subject, err := s.Find(ctx, story.KindNode, o.node, o.span.until.Point)
		if err != nil && !errors.Is(err, replay.ErrNotFound) && !errors.Is(err, replay.ErrTooEarly) {
			return nil, err
		}
		filters = append(filters, story.OfNode(subject))
	}
	if o.launch != "" {
		filters = append(filters, story.OfLaunch(o.launch))
	}
	return filters, nil
}

func (o *eventsOptions) list(ctx context.Context, s *opened, span replay.Range, filters []story.Match, p *eventPrinter) error {
	c, err := s.Open(ctx, span)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Each(ctx, func(entry pb.Entry) error {
		if entry.Damaged && len(filters) == 0 {
			s.meter.stop()
			return p.print(story.Events(nil, entry)[0], nil)
		}
		for _, event := range entry.Events {
			if !o.wants(c.World, event, filters) {
				continue
			}
			s.meter.stop()
			if err := p.print(story.Word(c.World, entry, event), event); err != nil {
				return err
			}
		}
		if o.follow {
			return p.out.Flush()
		}
		return nil
	})
}

func (o *eventsOptions) wants(w *world.World, event *pb.Event, filters []story.Match) bool {
	wanted := o.all || len(filters) > 0 || !story.Routine(event)
	for _, match := range filters {
		wanted = match(w, event) && wanted // each must see every event
	}
	return wanted
}

type eventPrinter struct {
	out     *bufio.Writer
	format  format
	colours palette
	printed int
}

func (p *eventPrinter) print(line story.Event, event *pb.Event) error {
	p.printed++
	if p.format == formatTable {
		return printEvent(p.out, p.colours, line, line.Time.Format(logTime))
	}
	body, err := protojson.Marshal(event)
	if err != nil {
		return fmt.Errorf("encode an event of message #%d: %w", line.Sequence, err)
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		story.Event
		Body json.RawMessage `json:"event"`
	}{line, body})
}

func printEvent(w io.Writer, colours palette, event story.Event, when string) error {
	text := event.Text
	if event.Warning {
		text = colours.warning(text)
	}
	where := fmt.Sprintf("%s  #%-5d %-9s %-20s", when, event.Sequence, model.Printable(string(event.Publisher)), event.Type)
	_, err := fmt.Fprintln(w, colours.faint(where), text)
	return err
}
