// Package jsonnet finds the folders of the appliers that a Jsonnet program may make, without running it.
//
// Running it would take its external variables, its vendored libraries and Tanka's native functions, which a
// repository often lacks, and might never end. So values are followed by name: a variable or a field may have whatever
// the program gives to one of that name, and a parameter whatever a call passes. The rest may be anything.
package jsonnet

import (
	"path"
	"slices"
	"strings"
)

// scope is a function. It has no name if its callers cannot be told.
type scope struct {
	outer  *scope
	name   string
	params []tokens
	// owner is the name of the object that it is a method of, if any.
	owner string
}

// expression is some tokens in a function, or outside any. With each, it stands for the items of the list that it yields.
type expression struct {
	tokens
	in   *scope
	each bool
}

// use is a mention of a name: a call, the whole value of another name, or else one that may pass it anywhere.
type use struct {
	in    *scope
	args  []tokens
	alias string
	// receiver is the name before its dot, if any.
	receiver string
}

// program is what an entry file and its imports say, by name.
type program struct {
	// bound has the values of variables, and after a dot those of fields. A setter such as withPath counts as its field.
	bound map[string][]expression
	uses  map[string][]use
	// paths are those of sources of Applications, and specPaths those right in a spec, as a Kustomization has it.
	paths, specPaths []expression
	// hasData is set if it imports what is not read, and may have any field.
	hasData bool

	// active are the questions that are being answered, and steps counts all that were asked.
	active map[any]bool
	steps  int
}

func (p *program) add(name string, file token) {
	for _, part := range file.parts {
		// An entry's function gets its arguments from outside.
		if path.Ext(name) == ".jsonnet" {
			p.uses[importWord(name)] = append(p.uses[importWord(name)], use{})
		}
		p.bind(importWord(name), part, nil)
	}
}

// bind notes a value of a name, which is then the key of all that is within the value.
func (p *program) bind(name string, value tokens, in *scope) {
	key := strings.TrimPrefix(name, ".")
	for value.is(0, "local") {
		value = p.define(value[1:], in, key)
	}
	p.bound[name] = append(p.bound[name], expression{tokens: value, in: in})
	switch last := len(value) - 1; {
	case value.is(0, "function") && value.is(1, "("):
		p.walk(value[2:], &scope{outer: in, name: key, params: value[1].parts}, key)
	case value.reference() != "":
		p.uses[value[last].text] = append(p.uses[value[last].text], use{in: in, alias: key})
		p.walk(value[:last], in, key)
	default:
		p.walk(value, in, key)
	}
}

// define reads a variable, a field or a function, if the tokens begin with one, and returns what follows it.
func (p *program) define(ts tokens, in *scope, key string) (rest tokens) {
	head := 1
	if ts.is(1, "(") {
		head = 2
	}
	if !ts.is(head, "=") && !ts.is(head, ":") {
		return ts
	}
	name := ts[0].text
	value, rest := ts[head+1:].statement()
	switch {
	case head == 2 && ts.is(head, ":"):
		p.walk(value, &scope{in, name, ts[1].parts, key}, name)
	case head == 2:
		p.walk(value, &scope{outer: in, name: name, params: ts[1].parts}, name)
	case ts.is(head, ":"):
		p.field(name, expression{tokens: value, in: in}, key)
		p.bind("."+name, value, in)
	default:
		p.bind(name, value, in)
	}
	return rest
}

func (p *program) field(name string, value expression, key string) {
	if name == "path" && (key == "source" || key == "sources") {
		p.paths = append(p.paths, value)
	} else if name == "path" && key == "spec" {
		p.specPaths = append(p.specPaths, value)
	}
}

func (p *program) walk(ts tokens, in *scope, key string) {
	for i := 0; i < len(ts); i++ {
		switch t := ts[i]; {
		case t.quoted:
		case t.text == "local":
			ts, i = p.define(ts[i+1:], in, key), -1
		case t.text == "function" && ts.is(i+1, "("):
			in, i = &scope{outer: in, params: ts[i+1].parts}, i+1
		case t.text == "for" && ts.is(i+2, "in"):
			list, _ := ts[i+3:].cut("for")
			list, _ = list.cut("if")
			p.bound[ts[i+1].text] = append(p.bound[ts[i+1].text], expression{list, in, true})
		case t.text == "{":
			isSource := slices.ContainsFunc(t.parts, func(field tokens) bool { return len(field) > 0 && field[0].text == "repoURL" })
			for _, part := range t.parts {
				if isSource && part.is(1, ":") {
					p.field(part[0].text, expression{tokens: part[2:], in: in}, "source")
				}
				p.walk(p.define(part, in, key), in, key)
			}
		case t.parts != nil:
			for _, part := range t.parts {
				if t.text == "(" && part.is(1, "=") {
					part = part[2:] // the name of an argument is no use of a function
				}
				p.walk(part, in, key)
			}
		case ts.is(i+1, "("):
			call := use{in: in, args: ts[i+1].parts}
			if ts.is(i-1, ".") {
				call.receiver = ts[:i-1].lastName()
			}
			p.uses[t.text] = append(p.uses[t.text], call)
			if field, sets := setter(t.text); sets && ts.is(i-1, ".") && i > 1 {
				value := expression{tokens: ts[i+1].parts[0], in: in}
				p.field(field, value, ts[i-2].text)
				p.bound["."+field] = append(p.bound["."+field], value)
			}
		case !ts.is(i+1, "."):
			p.uses[t.text] = append(p.uses[t.text], use{in: in})
		}
	}
}

// setter returns the field that a function of a generated library sets.
func setter(name string) (field string, _ bool) {
	field, found := strings.CutPrefix(strings.TrimSuffix(name, "Mixin"), "with")
	if !found || field == "" {
		return "", false
	}
	return strings.ToLower(field[:1]) + field[1:], true
}
