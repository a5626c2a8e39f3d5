package main

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"joiner.sh/joiner/e2e/stack"
)

// The plot is a grid of small charts, a row for each part and a column for each quantity. Sizes are in pixels.
const (
	left, top               = 120, 84
	chartWidth, chartHeight = 230, 72
	columnStep, rowStep     = 285, 94

	idleColour, busyColour = "#1f6feb", "#e0a050"
)

func (r *record) plot() []byte {
	width, height := left+len(quantities)*columnStep-30, top+len(watched())*rowStep+14
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="11" fill="#444">`+"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n", width, height)
	fmt.Fprintf(&svg, `<text x="12" y="24" font-size="15" font-weight="bold">%s</text>`+"\n", r.caption())
	fmt.Fprintf(&svg, `<text x="12" y="43"><tspan fill="%s">Blue: with the cluster empty.</tspan> <tspan fill="%s">Orange: with it full.</tspan> `+
		"For NATS the heap is an estimate, and series are its subjects and subscriptions.</text>\n", idleColour, busyColour)
	for column, q := range quantities {
		x := left + column*columnStep
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", x, top-12, q)
		for row, part := range watched() {
			r.chart(&svg, x, top+row*rowStep, part, q)
		}
		y := top + (len(watched())-1)*rowStep + chartHeight + 16
		fmt.Fprintf(&svg, `<text x="%d" y="%d">0</text><text x="%d" y="%d" text-anchor="end">%s</text>`+"\n",
			x, y, x+chartWidth, y, r.length().Round(time.Second))
	}
	for row, part := range watched() {
		fmt.Fprintf(&svg, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", top+row*rowStep+chartHeight/2+4, part)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func (r *record) chart(svg *bytes.Buffer, x, y int, part stack.Part, q quantity) {
	most := 1.0
	for _, s := range r.samples {
		most = max(most, s.readings[part][q])
	}
	most = roundUp(most * 1.05)
	fmt.Fprintf(svg, `<g transform="translate(%d %d)"><rect width="%d" height="%d" fill="none" stroke="#ccc"/>`, x, y, chartWidth, chartHeight)
	fmt.Fprintf(svg, `<text x="-5" y="8" text-anchor="end">%g</text><text x="-5" y="%d" text-anchor="end">0</text>`+"\n", most, chartHeight)
	for _, idle := range []bool{false, true} {
		colour := busyColour
		if idle {
			colour = idleColour
		}
		fmt.Fprintf(svg, `<polyline fill="none" stroke="%s" stroke-width="1.5" points="`, colour)
		for _, s := range r.samples {
			if s.idle == idle {
				fmt.Fprintf(svg, "%.1f,%.1f ", chartWidth*s.at.Seconds()/r.length().Seconds(), chartHeight*(1-s.readings[part][q]/most))
			}
		}
		svg.WriteString("\"/>\n")
	}
	svg.WriteString("</g>\n")
}

// roundUp keeps one significant digit.
func roundUp(v float64) float64 {
	unit := math.Pow10(int(math.Log10(v)))
	return math.Ceil(v/unit) * unit
}
