package publish

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// storedMarker is in comments on GitHub. It must stay readable.
const storedMarker = `<!-- helmbot:v1 {"kind":"plan","config":"helmbot.yaml","cluster":"prod","head":"abc","since":5,` +
	`"releases":{"prod/shop/db":{"id":"1","inputs":"2","revision":3,"version":"4.0.0","digest":"sha256:5"}}} -->`

func TestTheStoredFormat(t *testing.T) {
	want := Marker{Kind: KindPlan, Config: "helmbot.yaml", Cluster: "prod", Head: "abc", Since: 5, Releases: map[string]Entry{
		"prod/shop/db": {ID: "1", Inputs: "2", Revision: 3, Version: "4.0.0", Digest: "sha256:5"},
	}}
	assert.Equal(t, storedMarker, want.String())
	got, ok := ParseMarker(storedMarker + "\r\ntext")
	assert.True(t, ok)
	assert.Equal(t, want, got)

	_, ok = ParseMarker(`<!-- helmbot:v1 {"kind":"plan","added":"later"} -->`)
	assert.True(t, ok)
	for _, body := range []string{"text\n" + storedMarker, "> " + storedMarker, strings.Replace(storedMarker, "v1", "v2", 1)} {
		_, ok := ParseMarker(body)
		assert.False(t, ok, body)
	}
}

func TestAMarkerAlwaysFits(t *testing.T) {
	m := Marker{Kind: KindPlan, Releases: map[string]Entry{"z/z/pending": {ID: "1"}}}
	for i := range 5000 {
		m.Releases[fmt.Sprint("prod/shop/settled-", i)] = Entry{Revision: 1}
	}
	got, ok := ParseMarker(m.String())
	require.True(t, ok)
	assert.Less(t, len(m.String()), markerLimit+100)
	assert.Contains(t, got.Releases, "z/z/pending")
	assert.False(t, got.Cut, "only settled releases were left out")
}

func FuzzParseMarker(f *testing.F) {
	f.Add(storedMarker)
	f.Add("--> <b>\n")
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := ParseMarker(text); ok {
			again, ok := ParseMarker(m.String())
			require.True(t, ok)
			require.True(t, again.Same(m) && again.within(m))
		}
		// No value can end the marker early, and nothing after it can change it.
		key := strings.ToValidUTF8(fmt.Sprintf("%.1000s", text), "")
		m := Marker{Kind: KindPlan, Head: key, Releases: map[string]Entry{key: {Version: key}}}
		require.Equal(t, 1, strings.Count(m.String(), ">"))
		got, ok := ParseMarker(m.String() + "\n" + text)
		require.True(t, ok)
		require.Equal(t, m, got)
	})
}
