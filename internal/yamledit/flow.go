package yamledit

import "strings"

// trim is the text around an entry of a flow collection.
type trim struct {
	lead   string // before the entry
	pause  string // between the entry and its comma
	comma  bool
	remark string // after the comma, if nothing but a comment follows on the line
}

// flowLayout is the text of a flow collection outside its entries.
type flowLayout struct {
	opening string // the bracket, and a comment after it
	trims   []trim
	closing string // up to and with the bracket
}

// remarkAt returns the rest of the line at at, unless a token is in it.
func (e *editor) remarkAt(at int) string {
	rest := strings.TrimLeft(e.text[at:], " \t")
	if rest == "" || rest[0] != '#' && rest[0] != '\n' {
		return ""
	}
	return e.text[at:lineEnd(e.text, at)]
}

func (e *editor) layout(n *node) flowLayout {
	if n.bare {
		return flowLayout{opening: "{", trims: make([]trim, 1), closing: "}"}
	}
	at := n.body + 1 + len(e.remarkAt(n.body+1))
	l := flowLayout{opening: e.text[n.body:at]}
	for _, en := range n.entries {
		t := trim{lead: e.text[at:en.start]}
		at = en.end
		if next := skipFiller(e.text, at); e.text[next] == ',' {
			t.pause, t.comma, at = e.text[at:next], true, next+1
		}
		t.remark = e.remarkAt(at)
		at += len(t.remark)
		l.trims = append(l.trims, t)
	}
	l.closing = e.text[at:n.end]
	return l
}

// splitLead cuts a lead into its whole lines, and the line end and indentation
// of the entry itself.
func splitLead(lead string) (lines, own string) {
	cut := max(strings.LastIndexByte(lead, '\n'), 0)
	return lead[:cut], lead[cut:]
}

// flowCollection writes n from its opening bracket on, so that it means want.
func (e *editor) flowCollection(n *node, want any, p place) {
	slots := e.plan(n, want, p)
	if n.bare && len(slots) == 1 && !slots[0].removed {
		e.flowEntry(n.entries[0], slots[0].want)
		return
	}
	left := 0
	for _, s := range slots {
		if !s.removed {
			left++
		}
	}
	l := e.layout(n)
	if left == 0 && !strings.Contains(l.opening+l.closing, "#") && !l.hasCommentLines() {
		e.flow(want, site{})
		return
	}
	f := flowWriter{editor: e, node: n, layout: l, left: left, fresh: newcomers{editor: e, parent: n}}
	f.remark(l.opening)
	for _, s := range slots {
		f.slot(s)
	}
	f.lead(l.closing)
}

func (l flowLayout) hasCommentLines() bool {
	for _, t := range l.trims {
		if strings.Contains(t.lead, "#") {
			return true
		}
	}
	return false
}

// flowWriter writes the entries of one flow collection with their punctuation.
type flowWriter struct {
	*editor
	node      *node
	layout    flowLayout
	fresh     newcomers
	left      int    // entries still to write
	started   bool   // an entry has been written
	neighbour int    // the old entry last seen
	vacated   string // the line start of a removed entry, for the next to take
	gap       string // the blank lines above it, for a new entry in its place
	inComment bool   // the output ends in a comment
}

func (f *flowWriter) remark(text string) {
	if text != "" {
		f.write(text)
		f.inComment = strings.Contains(text[lineStart(text, len(text)):], "#")
	}
}

// lead writes text that a token follows, on a new line if a comment is open.
func (f *flowWriter) lead(text string) {
	if f.inComment && !strings.HasPrefix(text, "\n") {
		text = "\n" + margin(f.text, f.node.body) + "  " + strings.TrimLeft(text, " \t")
	}
	f.write(text)
	f.inComment = false
}

// usualLead returns what stands before an entry that is not the first.
func (f *flowWriter) usualLead() string {
	trims := f.layout.trims
	_, own := splitLead(trims[min(max(f.neighbour, 1), len(trims)-1)].lead)
	if len(trims) > 1 || strings.HasPrefix(own, "\n") {
		return own
	}
	return strings.TrimLeft(f.styleAt(f.node, nil).separator(), " ")[1:]
}

func (f *flowWriter) slot(s slot) {
	var t trim
	if s.old >= 0 {
		f.neighbour, t = s.old, f.layout.trims[s.old]
	}
	lines, own := splitLead(t.lead)
	if s.removed {
		if strings.Contains(lines, "#") {
			f.remark(lines)
		} else {
			f.gap = lines
		}
		if strings.HasPrefix(own, "\n") {
			f.vacated = own
		}
		return
	}
	switch {
	case lines != "" && s.old >= 0 && (f.started || s.old == 0 || !isBlank(lines)):
	case !f.started:
		lines = ""
		_, own = splitLead(f.layout.trims[0].lead)
	case f.vacated != "" && !strings.HasPrefix(own, "\n"):
		own = f.vacated
	case s.old <= 0:
		own = f.usualLead()
	}
	if s.old < 0 {
		lines = f.gap
	}
	f.lead(lines + own)
	f.started, f.vacated, f.gap = true, "", ""
	f.left--
	f.entry(s, own)
	f.punctuate(t)
}

func (f *flowWriter) entry(s slot, lead string) {
	n := f.node
	if s.old >= 0 {
		f.flowEntry(n.entries[s.old], s.want)
		return
	}
	at := f.fresh.site(s, n.entries[f.neighbour])
	if at.spread = strings.HasPrefix(lead, "\n") && f.isSpread(n); at.spread {
		at.margin = lead[1:]
	} else if at.example != nil && f.isSpread(at.example) {
		at.spread, at.margin = true, margin(f.text, at.example.end-1) // [{ ... }, { ... }]
	}
	if n.kind == mapNode {
		f.flowPair(s.key, s.want, at)
	} else {
		f.flow(s.want, at)
	}
}

// punctuate ends an entry. The last has a comma only if the old last had one.
func (f *flowWriter) punctuate(t trim) {
	comma := f.left > 0 || f.layout.trims[len(f.layout.trims)-1].comma
	if comma || strings.Contains(t.pause, "#") {
		f.write(t.pause)
	}
	if comma {
		f.write(",")
	}
	if strings.HasPrefix(t.remark, "#") && (!comma || !t.comma) {
		f.write(" ")
	}
	f.remark(t.remark)
}

// flowEntry writes en from its start to its end, with the value want.
func (e *editor) flowEntry(en *entry, want any) {
	n := en.value
	e.copy(e.key(en), n.start)
	missing := n.body == n.end && equal(n.value, want)
	if en.key != nil && en.mark < 0 && !missing {
		e.write(":")
	}
	e.inline(n, want, en.place())
	e.dangling = missing && (en.mark >= 0 || n.tag != "") && isSpace(e.text[n.end]) || e.dangling
}
