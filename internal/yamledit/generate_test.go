package yamledit_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator writes YAML text in random styles, and knows where each entry is.
// It shares no code with the package; what the text means is the oracle's word.
type generator struct {
	*rand.Rand
	strings.Builder
	// wild adds what ties distant places together, so that an edit cannot
	// always be local: aliases, merges, duplicates and misaligned comments.
	wild    bool
	serial  int
	anchors []string
	mapped  []string // the anchors that are maps
	spans   map[string]span
}

// span is the text of an entry, under the formatted path to it.
type span struct {
	start, end int
	ownLines   bool // a block entry that shares no line with another
}

func newGenerator(seed uint64, wild bool) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 1)), wild: wild, spans: map[string]span{}}
}

func (g *generator) put(parts ...string)           { g.WriteString(strings.Join(parts, "")) }
func (g *generator) oneIn(n int) bool              { return g.IntN(n) == 0 }
func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) word() string {
	g.serial++
	return fmt.Sprint(g.pick("a", "m", "z", "é", "😀k"), g.serial)
}

func (g *generator) document() string {
	g.put(g.pick("", "", "---\n", "# head\n\n", "--- # head\n", "%YAML 1.1\n---\n"))
	g.blockCollection("", g.IntN(5)/4*2, 3, g.oneIn(6), false)
	g.put(g.pick("", "", "", "# foot\n", "...\n"))
	return g.String()
}

func (g *generator) endLine() {
	tab := "\t"
	if strings.HasSuffix(g.String(), "-") || strings.HasSuffix(g.String(), ":") {
		tab = " " // parsers reject a tab where a block collection could start
	}
	g.put(g.pick("", "", "", "", " # note", "   #: x", " ", tab+"# t"), "\n")
}

func (g *generator) blockCollection(path string, column, depth int, list, joined bool) {
	indent := strings.Repeat(" ", column)
	previous := ""
	for i := range 1 + g.IntN(4) {
		inline := joined && i == 0
		if !inline {
			g.put(g.pick("", "", "", "", "", "\n", indent+"# above\n", "\n"+indent+"# k: v\n"))
			if g.wild && g.oneIn(10) {
				g.put(g.pick("# left\n", "# left\n\n"+indent+"     # deep\n", indent+"# a\n   \n"))
			}
		}
		start, name := g.Len(), fmt.Sprint(i)
		if !inline {
			g.put(indent)
		}
		switch {
		case list:
			g.put("-")
		case g.wild && len(g.mapped) > 0 && g.oneIn(6):
			g.put("<<: ", g.pick("*"+g.pick(g.mapped...), "[*"+g.pick(g.mapped...)+", *"+g.pick(g.mapped...)+"]"), "\n")
			continue
		default:
			if name = g.word(); g.wild && g.oneIn(4) {
				name = g.pick("name", "k", "l", "k"+previous)
			}
			previous = name
			g.put(g.pick(name, name, name, name, `"`+name+`"`, "'"+name+"' ", "? "+name+"\n"+indent), ":")
		}
		g.blockValue(path+"/"+name, column, depth, list)
		g.spans[path+"/"+name] = span{start: start, end: g.Len(), ownLines: !joined}
	}
}

func (g *generator) blockValue(path string, column, depth int, item bool) {
	if g.wild && len(g.anchors) > 0 && g.oneIn(7) {
		g.put(" *", g.pick(g.anchors...))
		g.endLine()
		return
	}
	anchor, isMap := "", false
	if g.oneIn(6) {
		anchor = fmt.Sprint("x", g.Len())
		g.put(" &", anchor)
	}
	switch choice := g.IntN(12); {
	case choice < 5 && depth > 0:
		list, step := choice < 2, 1+g.IntN(4)
		isMap = !list
		joined := item && anchor == "" && !g.oneIn(5)
		if joined {
			step++
			g.put(strings.Repeat(" ", step-1))
		} else {
			if list && !item && g.oneIn(2) {
				step = 0
			}
			if isMap && g.oneIn(10) {
				g.put(" !!map")
			}
			g.endLine()
		}
		g.blockCollection(path, column+step, depth-1, list, joined)
	case choice == 5:
		g.blockScalar(column)
	case choice == 6:
		g.put(g.pick("", " ~", " null", " {}", " []", " !!null", " [ ]"))
		g.endLine()
	default:
		indent := strings.Repeat(" ", column+2)
		g.put(g.pick(" ", " ", " ", "  ", "\n"+indent))
		if choice < 9 {
			isMap = g.flowCollection(path, indent, min(depth, 2))
		} else {
			g.scalar(indent)
		}
		g.endLine()
	}
	if anchor != "" {
		if g.anchors = append(g.anchors, anchor); isMap {
			g.mapped = append(g.mapped, anchor)
		}
	}
}

func (g *generator) blockScalar(column int) {
	step := 1 + g.IntN(4)
	indent, explicit := strings.Repeat(" ", column+step), g.oneIn(4)
	g.put(" ", g.pick("|", ">"), g.pick("", "-", "+"))
	if explicit {
		g.put(fmt.Sprint(step))
	}
	g.endLine()
	for i := range 1 + g.IntN(4) {
		g.put(g.pick("", "", "", "\n", indent+"\n"), indent)
		if explicit || i > 0 {
			g.put(g.pick("", "", "", "  ", "\t"))
		}
		g.put(g.pick("", "", "# ", "- ", "k: "), g.word(), g.pick("", " ", " two words"), "\n")
	}
}

func (g *generator) scalar(indent string) {
	w := g.word()
	g.put(g.pick(
		w, w, w+" b", "'"+w+"'", `"`+w+`"`, `'it''s `+w+`'`, `"\u00e9\t`+w+`\n\"q\" \x41"`, `""`,
		w+"\n"+indent+"more", w+"\n\n"+indent+"more text", "'"+w+"\n"+indent+" b\n\n"+indent+"c '", `"`+w+" \\\n"+indent+`\ b`+"\n"+indent+`c"`,
		"1", "0440", "0x1F", "1_000", "-1.50", "1e3", "yes", "Off", "true", "2024-01-02", "12:30", "http://a/b#c",
		"!!str 12", "!!int '3'", "!!float 1", "!!binary aGk=", "!local "+w, "! 12",
	))
}

func (g *generator) flowCollection(path, indent string, depth int) (isMap bool) {
	isMap = g.oneIn(2)
	pad, spread := g.pick("", " "), g.oneIn(3)
	space := func(inline string) {
		if spread || g.oneIn(12) {
			g.put(g.pick("", "", " # note", "\n"+indent+"# above", "\n"), "\n", indent)
		} else {
			g.put(inline)
		}
	}
	brackets := "[]"
	if isMap {
		brackets = "{}"
	}
	g.put(brackets[:1])
	space(pad)
	for i := range 1 + g.IntN(3) {
		if i > 0 {
			g.put(g.pick(",", ",", ",", " ,", "\n"+indent+","))
			space(g.pick(" ", " ", ""))
		}
		start, name := g.Len(), fmt.Sprint(i)
		if isMap {
			name = g.word()
		}
		g.flowEntry(path+"/"+name, name, indent, depth, isMap)
		g.spans[path+"/"+name] = span{start: start, end: g.Len()}
	}
	g.put(g.pick("", "", ","))
	space(pad)
	g.put(brackets[1:])
	return isMap
}

func (g *generator) flowEntry(path, name, indent string, depth int, inMap bool) {
	switch {
	case inMap && g.oneIn(10):
		g.put(name, g.pick("", ": "))
		return
	case inMap:
		g.put(g.pick(name+": ", name+": ", `"`+name+`":`, "? "+name+" : "))
	case g.oneIn(12):
		g.put(g.word(), ": ", g.word())
		return
	}
	switch {
	case g.wild && len(g.anchors) > 0 && g.oneIn(6):
		g.put("*", g.pick(g.anchors...))
	case depth > 0 && g.oneIn(3):
		g.flowCollection(path, indent+"  ", depth-1)
	default:
		g.scalar(indent)
	}
}

// json returns a JSON object in a random layout.
func (g *generator) json() string {
	v := map[string]any{g.word(): g.value(3), g.word(): g.value(3)}
	text, _ := json.Marshal(v)
	if !g.oneIn(3) {
		text, _ = json.MarshalIndent(v, "", g.pick("  ", "    ", "\t", ""))
	}
	return strings.NewReplacer("/", `\/`, "😀", `\ud83d\ude00`).Replace(string(text)) + "\n"
}

// text returns a string that is likely to trip a writer.
func (g *generator) text() string {
	var s strings.Builder
	for range 1 + g.IntN(2)*g.IntN(5) {
		s.WriteString(g.pick(
			g.word(), g.word(), g.word(), "", " ", " ", "\n", "\n", "\n\n", "\t", "\r", ": ", ":", " #", "#", "- ", "-", "---", "...", "? ",
			"'", `"`, `\`, ",", "[", "}", "*a", "&a", "!", "|", ">", "%", "@", "<<", "=", "~", "/", "null", "NO", "y", "on",
			"0", "0440", "0o7", "0x1f", "0b1", "1e3", "1_0", ".", ".5", ".inf", "+", "1:30", "2024-01-02", "\x00", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff",
		))
	}
	return s.String()
}

func (g *generator) value(depth int) any {
	switch choice := g.IntN(10); {
	case choice < 2 && depth > 0:
		m := map[string]any{}
		for range g.IntN(4) {
			m[g.key()] = g.value(depth - 1)
		}
		return m
	case choice < 4 && depth > 0:
		list := []any{}
		for range g.IntN(4) {
			list = append(list, g.value(depth-1))
		}
		return list
	case choice < 6:
		return []any{nil, true, false, int64(0), int64(-7), int64(1) << 62, 0.5, 1e-9, -2.5e30}[g.IntN(9)]
	}
	return g.text()
}

func (g *generator) key() string {
	return g.pick(g.word(), g.word(), g.text(), "name", "k")
}

// edit is one change: to the entry at path, or to a child that it gains or loses.
type edit struct {
	path string
	op   string // "set", "add", "remove" or "move"
	name string // of the child removed
}

// mutate makes one random change to v, in place if it can.
func (g *generator) mutate(v any, path string) (any, edit) {
	descend := path == "" || !g.oneIn(6)
	switch v := v.(type) {
	case map[string]any:
		if keys := slices.Sorted(maps.Keys(v)); descend && len(keys) > 0 {
			key := g.pick(keys...)
			change := edit{path: path, op: "add"}
			switch g.IntN(7) {
			case 0:
				delete(v, key)
				change.op, change.name = "remove", key
			case 1:
				for slices.Contains(keys, key) {
					key = g.key()
				}
				v[key] = g.value(2)
			default:
				v[key], change = g.mutate(v[key], path+"/"+key)
			}
			return v, change
		}
	case []any:
		if descend && len(v) > 0 {
			return g.mutateList(v, path)
		}
	case string:
		if runes := []rune(v); descend {
			from := g.IntN(len(runes) + 1)
			to := min(from+g.IntN(3), len(runes))
			return string(runes[:from]) + g.pick(g.word(), " ", "\n", g.text()) + string(runes[to:]), edit{path: path, op: "set"}
		}
	}
	if path == "" {
		return map[string]any{g.key(): g.value(2)}, edit{op: "set"}
	}
	return g.value(2), edit{path: path, op: "set"}
}

func (g *generator) mutateList(v []any, path string) (any, edit) {
	i := g.IntN(len(v))
	switch g.IntN(8) {
	case 0:
		return slices.Delete(v, i, i+1), edit{path: path, op: "remove", name: fmt.Sprint(i)}
	case 1:
		return slices.Insert(v, g.IntN(len(v)+1), g.value(2)), edit{path: path, op: "add"}
	case 2:
		g.Shuffle(len(v), func(a, b int) { v[a], v[b] = v[b], v[a] })
		return v, edit{path: path, op: "move"}
	}
	var change edit
	v[i], change = g.mutate(v[i], fmt.Sprint(path, "/", i))
	return v, change
}
