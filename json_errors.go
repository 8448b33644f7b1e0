package ramjet

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
)

// explainJSON tells a client what is wrong, in terms of JSON and not of Go.
func explainJSON(err error, data []byte, v any) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[:min(max(syntax.Offset-1, 0), int64(len(data)))]
		line := 1 + bytes.Count(before, []byte("\n"))
		column := len(before) - bytes.LastIndexByte(before, '\n')
		return fmt.Sprintf("invalid JSON at line %d, column %d: %v", line, column, syntax)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the body"
		if mismatch.Field != "" {
			subject = fmt.Sprintf("field %q", mismatch.Field)
		}
		return fmt.Sprintf("%s must be %s, not %.40s", subject, jsonKind(mismatch.Type), mismatch.Value)
	}
	if field := refusedField(data, reflect.TypeOf(v)); field != "" {
		return fmt.Sprintf("field %q has an invalid value", field)
	}
	return "the body is not JSON of the expected form"
}

func jsonKind(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case kind >= reflect.Int && kind <= reflect.Int64:
		return fmt.Sprintf("an integer of at most %d bits", t.Bits())
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		return fmt.Sprintf("an unsigned integer of at most %d bits", t.Bits())
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice || kind == reflect.Array:
		return "an array"
	}
	return "an object"
}

// Bounds on the search for a refused field, which decodes parts of the body again.
const (
	maxProbedSize  = 64 << 10
	maxProbedDepth = 8
)

// refusedField finds the field that a type's own decoder, such as time.Time's, has
// refused, which encoding/json does not report. It decodes each member alone into
// a fresh value, and descends into the first that fails.
func refusedField(data []byte, t reflect.Type) string {
	if len(data) > maxProbedSize || t == nil || t.Kind() != reflect.Pointer {
		return ""
	}
	var path []string
	var open, shut string // enclose a value so that it lies at path
	for range maxProbedDepth {
		found := false
		for key, value := range jsonMembers(data) {
			inOpen, inShut := open+"[", "]"+shut
			if key != nil {
				quoted, _ := json.Marshal(*key) // a string always encodes
				inOpen, inShut = open+"{"+string(quoted)+":", "}"+shut
			}
			if json.Unmarshal([]byte(inOpen+string(value)+inShut), reflect.New(t.Elem()).Interface()) != nil {
				if key != nil {
					path = append(path, *key)
				}
				open, shut, data, found = inOpen, inShut, value, true
				break
			}
		}
		if !found {
			break
		}
	}
	return strings.Join(path, ".")
}

// jsonMembers yields an object's members, or with nil keys an array's elements.
func jsonMembers(data []byte) iter.Seq2[*string, json.RawMessage] {
	return func(yield func(*string, json.RawMessage) bool) {
		dec := json.NewDecoder(bytes.NewReader(data))
		start, _ := dec.Token() // on an error, there are no members
		for (start == json.Delim('{') || start == json.Delim('[')) && dec.More() {
			var key *string
			if start == json.Delim('{') {
				token, _ := dec.Token()
				name, _ := token.(string)
				key = &name
			}
			var value json.RawMessage
			if dec.Decode(&value) != nil || !yield(key, value) {
				return
			}
		}
	}
}
