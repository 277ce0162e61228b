package jsonnet

import (
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/applier"
)

// Past these, a value may be anything.
const (
	maxSteps  = 200_000
	maxActive = 100
	maxValues = 2000
	maxLength = 1000
)

var conversion = regexp.MustCompile(`%(\(\w+\))?[-#0 +.\d]*[a-zA-Z]`)

func anything() []string { return []string{applier.Unknown} }

// ask answers a question, unless it leads back to itself, which adds nothing.
func (p *program) ask(question any, answer func() []string) []string {
	if p.steps++; p.active[question] {
		return nil
	} else if p.steps > maxSteps || len(p.active) > maxActive {
		return anything()
	}
	p.active[question] = true
	defer delete(p.active, question)
	if all := slices.Compact(slices.Sorted(slices.Values(answer()))); len(all) <= maxValues {
		return all
	}
	return anything()
}

// all returns the texts that some expressions may yield. One in a function that nothing calls yields none.
func (p *program) all(expressions []expression, each bool) (all []string) {
	for _, e := range expressions {
		if p.runs(e.in) {
			if e.each && each { // it is an item of a list of lists
				return anything()
			}
			all = append(all, p.values(e.tokens, e.in, e.each || each)...)
		}
	}
	return all
}

func (p *program) runs(s *scope) bool {
	return s == nil || p.runs(s.outer) && (s.name == "" || p.eachUse(s.name, s.owner, "", func(use) []string { return anything() }) != nil)
}

// eachUse gathers the answers to a question for the uses of a function, under any of its names.
func (p *program) eachUse(name, owner, question string, answer func(use) []string) []string {
	return p.ask([3]string{name, owner, question}, func() (all []string) {
		for _, u := range p.uses[name] {
			switch {
			case question == "" && all != nil: // one use shows that it runs
			case owner != "" && !p.mayBe(u.receiver, owner): // many objects have a method called new
			case u.alias != "":
				all = append(all, p.eachUse(u.alias, "", question, answer)...)
			case p.runs(u.in):
				all = append(all, answer(u)...)
			}
		}
		return all
	})
}

// mayBe reports whether a name may stand for an object. It does not if it only leads to other objects, or into a library that is not read.
func (p *program) mayBe(name, object string) bool {
	isVariable := !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, importPrefix)
	return strings.TrimPrefix(name, ".") == object || isVariable && p.bound[name] == nil || p.ask([2]string{name, object}, func() []string {
		for _, e := range p.bound[name] {
			if next := e.reference(); next == "" && (len(e.tokens) > 1 || !e.is(0, "{")) || next != "" && p.mayBe(next, object) {
				return anything()
			}
		}
		return nil
	}) != nil
}

// values returns the texts that an expression may yield, or with each, the items of its lists.
func (p *program) values(ts tokens, in *scope, each bool) []string {
	if len(ts) == 0 || ts.is(0, "error") || ts.is(0, "null") {
		return nil
	}
	return p.ask(struct {
		first *token
		size  int
	}{&ts[0], len(ts)}, func() (all []string) {
		switch last := len(ts) - 1; {
		case ts.is(0, "local") || ts.is(0, "assert"):
			_, rest := ts[1:].statement()
			return p.values(rest, in, each)
		case ts.is(0, "if"):
			_, branches := ts.cut("then")
			first, second := branches.cut("else")
			return append(p.values(first, in, each), p.values(second, in, each)...)
		case ts.index("+") > 0:
			left, right := ts.cut("+")
			if each {
				return append(p.values(left, in, true), p.values(right, in, true)...)
			}
			return joined(p.values(left, in, false), p.values(right, in, false))
		case ts[0].quoted && ts.is(1, "%"):
			return p.formatted(ts[0].text, ts[2:], in)
		case last == 0 && (ts[0].quoted || ts.is(0, "true") || ts.is(0, "false")):
			return []string{ts[0].text}
		case last == 0 && (ts.is(0, "(") || ts.is(0, "[") && each):
			for _, part := range ts[0].parts {
				item, _ := part.cut("for")
				all = append(all, p.values(item, in, each && ts.is(0, "("))...)
			}
			return all
		case last == 0 && ts[0].parts == nil:
			return p.variable(ts[0].text, in, each)
		case ts.is(last-1, "."):
			return p.fieldValues(ts[last].text, each)
		case each:
			// One program makes all the items, as a generator does the folders of a glob.
			return []string{"*", applier.Unknown}
		}
		return anything()
	})
}

func (p *program) fieldValues(name string, each bool) []string {
	all := p.all(p.bound["."+name], each)
	if all == nil || p.hasData {
		return append(all, applier.Unknown)
	}
	return all
}

func (p *program) variable(name string, in *scope, each bool) []string {
	// One that is bound in another function is another variable.
	var visible []expression
	for s := in; ; s = s.outer {
		for _, e := range p.bound[name] {
			if e.in == s {
				visible = append(visible, e)
			}
		}
		if s == nil && visible == nil {
			return anything()
		} else if s == nil {
			return p.all(visible, each)
		} else if i := slices.IndexFunc(s.params, func(param tokens) bool { return param.is(0, name) }); i >= 0 {
			return append(p.all(visible, each), p.argument(s, i, each)...)
		}
	}
}

// argument returns what the calls of a function pass for a parameter, or leave to its default.
func (p *program) argument(s *scope, position int, each bool) []string {
	name := s.params[position][0].text
	_, fallback := s.params[position].cut("=")
	passed := func(u use) []string {
		if u.args == nil {
			return append(p.values(fallback, s, each), applier.Unknown)
		}
		for i, arg := range u.args {
			if arg.is(0, name) && arg.is(1, "=") {
				return p.values(arg[2:], u.in, each)
			} else if i == position && len(arg) > 0 && !arg.is(1, "=") {
				return p.values(arg, u.in, each)
			}
		}
		return p.values(fallback, s, each)
	}
	if s.name == "" {
		return passed(use{})
	}
	return p.eachUse(s.name, s.owner, name, passed)
}

func (p *program) formatted(format string, operand tokens, in *scope) []string {
	args, all := []tokens{operand}, []string{""}
	if len(operand) == 1 && operand.is(0, "[") {
		args = operand[0].parts
	}
	texts := conversion.Split(format, -1)
	for i, match := range conversion.FindAllStringSubmatch(format, -1) {
		filled := anything()
		if match[1] != "" {
			filled = p.fieldValues(strings.Trim(match[1], "()"), false)
		} else if i < len(args) {
			filled = p.values(args[i], in, false)
		}
		all = joined(joined(all, texts[i:i+1]), filled)
	}
	return joined(all, texts[len(texts)-1:])
}

func joined(starts, ends []string) (all []string) {
	for _, start := range starts {
		for _, end := range ends {
			if all = append(all, start+end); len(all) > maxValues || len(start+end) > maxLength {
				return anything()
			}
		}
	}
	return all
}
