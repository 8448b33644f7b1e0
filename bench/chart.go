//go:build linux

package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// A bar is Ramjet's ratio to a rival in a scenario, in each round.
type bar struct {
	label, rival string
	ratios       []float64
}

var headlines = []struct{ scenario, label string }{
	{"plain", "HTTP/1.1, plain GET"},
	{"pipeline", "HTTP/1.1, pipelined"},
	{"gin", "An unchanged Gin app"},
	{"gin-fasthttp", "An unchanged Gin app"},
	{"h2-plain", "HTTP/2, plain GET"},
	{"middleware", "Five middlewares"},
	{"files-4k", "Files of 4 KiB"},
	{"ws-echo", "WebSocket echo"},
	{"h3", "HTTP/3, plain GET"},
	{"client", "Client, HTTP/1.1"},
	{"client-h2", "Client, HTTP/2"},
	{"gateway", "Reverse proxy"},
}

var properNames = map[string]string{
	"nethttp": "net/http", "gin": "Gin on net/http", "fiber": "Fiber", "reverseproxy": "httputil.ReverseProxy",
}

func properName(name string) string { return cmp.Or(properNames[name], name) }

// bars returns the headlines, and the scenario in which Ramjet does worst per CPU-second
// against its baseline, so that the chart cannot show only wins.
func (all results) bars() (bars []bar) {
	var (
		byName = map[string]bar{}
		worst  string
	)
	for _, e := range experiments() {
		c := e.contest
		// A baseline that is Ramjet itself shows what a feature costs, and is no rival.
		if c.metric.name != perCPU.name || strings.HasPrefix(c.baseline, "ramjet") {
			continue
		}
		if ratios := c.ratios(all[e.name].Series, 0, c.baseline); len(ratios) > 0 {
			byName[e.name] = bar{"Weakest vs Go: " + e.name, properName(c.baseline), ratios}
			if worst == "" || median(ratios) < median(byName[worst].ratios) {
				worst = e.name
			}
		}
	}
	for _, h := range headlines {
		if b, ok := byName[h.scenario]; ok {
			bars = append(bars, bar{h.label, b.rival, b.ratios})
			delete(byName, h.scenario)
		}
	}
	if b, ok := byName[worst]; ok {
		bars = append(bars, b)
	}
	return bars
}

// The chart's measures, in pixels.
const (
	chartWidth, margin  = 800, 20
	rivalLeft           = 250
	plotLeft, plotRight = 430, 730
	plotTop, rowHeight  = 72, 28
	barHeight           = 16
)

// chartHead gives the chart a background of its own, since a page's theme need not be the system's.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="14">
<title>Ramjet's work per CPU-second, as a multiple of each rival's</title>
<style>
.card { fill: #fff; stroke: #d0d7de } text { fill: #1f2328 } .faint { fill: #59636e } .grid { stroke: #e2e6ea } .mark { stroke: #1f2328 }
.win { fill: #4493f8 } .loss { fill: #e8802e }
@media (prefers-color-scheme: dark) {
.card { fill: #0d1117; stroke: #3d444d } text { fill: #f0f6fc } .faint { fill: #9198a1 } .grid { stroke: #262c36 } .mark { stroke: #f0f6fc }
}
</style>
<rect class="card" x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="6"/>
<text x="%[5]d" y="32" font-size="17" font-weight="600">Ramjet's work per CPU-second, as a multiple of each rival's</text>
<text class="faint" x="%[5]d" y="53" font-size="13">Bars to the right of 1× are wins. The scale is logarithmic; thin lines span the rounds.</text>
`

// chart draws bars from the line at 1.
func chart(bars []bar) string {
	least, most := 0.5, 2.0
	for _, b := range bars {
		least, most = min(least, slices.Min(b.ratios)), max(most, slices.Max(b.ratios))
	}
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/least)/math.Log(most/least)
	}
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line := func(class string, x1, x2 float64, y1, y2 int) {
		draw(`<line class="%s" x1="%.1f" x2="%.1f" y1="%d" y2="%d"/>`, class, x1, x2, y1, y2)
	}
	bottom := plotTop + rowHeight*len(bars)
	height := bottom + 36
	fmt.Fprintf(&svg, chartHead, chartWidth, height, chartWidth-1, height-1, margin)
	for _, tick := range []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100} {
		if least <= tick && tick <= most {
			line("grid", x(tick), x(tick), plotTop, bottom)
			draw(`<text class="faint" x="%.1f" y="%d" font-size="12" text-anchor="middle">%g×</text>`, x(tick), bottom+18, tick)
		}
	}
	for i, b := range bars {
		ratio, middle, class := median(b.ratios), plotTop+i*rowHeight+rowHeight/2, "win"
		if ratio < 1 {
			class = "loss"
		}
		draw(`<text x="%d" y="%d">%s</text>`, margin, middle+5, html.EscapeString(b.label))
		draw(`<text class="faint" x="%d" y="%d">vs %s</text>`, rivalLeft, middle+5, html.EscapeString(b.rival))
		draw(`<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d"/>`, class, x(min(ratio, 1)), middle-barHeight/2, math.Abs(x(ratio)-x(1)), barHeight)
		line("mark", x(slices.Min(b.ratios)), x(slices.Max(b.ratios)), middle, middle)
		draw(`<text x="%.1f" y="%d" font-weight="600">%s×</text>`, x(max(slices.Max(b.ratios), 1))+7, middle+5, ratioText(ratio))
	}
	line("mark", x(1), x(1), plotTop, bottom)
	return svg.String() + "</svg>\n"
}
