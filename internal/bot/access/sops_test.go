package access

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/result"
)

func TestSOPSFilesGoWhereTheDefaultBranchSendsThem(t *testing.T) {
	file := func(data, dataKey string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("a: ENC[AES256_GCM,data:" + data + ",iv:A,tag:A,type:str]\nsops: {mac: " + data + ", age: [{enc: '" + dataKey + "'}]}")}
	}
	load := func(staged *fstest.MapFile) *config.Config {
		root := t.TempDir()
		require.NoError(t, os.CopyFS(root, fstest.MapFS{"stage.yaml": staged, "live.yaml": file("L", "live"), "helmbot.yaml": {Data: []byte(`
clusters: {stage: , live: }
policy: {live: {apply: merge}}
releases: [{name: app, namespace: shop, chart: ./app, clusters: [stage, live], secretFiles: ["${{ cluster }}.yaml"]}]`)}}))
		cfg, err := config.Load(root, "helmbot.yaml")
		require.NoError(t, err)
		return cfg
	}
	trusted := load(file("S", "stage"))
	for name, tt := range map[string]struct {
		staged *fstest.MapFile
		rules  int
	}{
		"an edit":                   {file("T", "stage"), 1},
		"a copy of production's":    {file("L", "live"), 2},
		"a copy that is written so": {file("L", "live "), 2},
	} {
		proposed := load(tt.staged)
		key := proposed.Releases[0].Key()
		assert.Len(t, Governing(result.NewRelease(key), proposed, trusted, func(_, _ string) bool { return false }), tt.rules, name)
		assert.Len(t, NewSecretFiles(key, proposed, trusted), tt.rules-1, name)
	}
}
