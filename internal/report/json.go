package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/OWNER/helmbot/internal/result"
)

// JSON writes a plan as one document. Lists that the format always has are empty, never null.
func JSON(w io.Writer, p *result.Plan) error {
	doc := *p
	doc.Releases = make([]*result.Release, len(p.Releases))
	for i, r := range p.Releases {
		c := *r
		c.Reasons, c.Objects = list(c.Reasons), list(c.Objects)
		c.Consequences, c.Warnings, c.Errors = list(c.Consequences), list(c.Warnings), list(c.Errors)
		doc.Releases[i] = &c
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(doc); err != nil {
		return fmt.Errorf("encode the plan: %w", err)
	}
	_, err := w.Write(escapeJSON(b.Bytes()))
	return err
}

func list[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

// escapeJSON does for a JSON document what clean does for text, without changing its meaning.
func escapeJSON(doc []byte) []byte {
	out := make([]byte, 0, len(doc))
	for _, r := range string(bytes.ReplaceAll(doc, []byte("##["), []byte(`##\u005b`))) {
		if !acts(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
