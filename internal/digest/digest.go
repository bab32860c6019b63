// Package digest identifies public values by their content.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Of hashes values. Digests are stored with releases, so a change here redeploys them all. The Go
// type of a scalar is part of its digest: pass built-in types only, whose names cannot change.
func Of(values ...any) string {
	sum := sha256.Sum256(canonical(nil, values))
	return hex.EncodeToString(sum[:16])
}

// canonical writes a value so that no two differ and read the same. JSON would not tell 1000000 from
// 1e+06, and a template does.
func canonical(out []byte, v any) []byte {
	switch v := v.(type) {
	case map[string]any:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			out = canonical(canonical(out, key), v[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for _, item := range v {
			out = canonical(out, item)
		}
		return append(out, ']')
	case []string:
		return fmt.Appendf(out, "%q", v)
	case string:
		return append(append(strconv.AppendInt(append(out, '"'), int64(len(v)), 10), ':'), v...)
	default:
		return fmt.Appendf(out, "(%T %v)", v, v)
	}
}
