package adopt

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEarlierStepMaySupplySecrets(t *testing.T) {
	const action = "{uses: OWNER/helmbot@v1}"
	for steps, want := range map[string]bool{
		`{run: 'decrypt secrets.env >> "$GITHUB_ENV"'}, ` + action:               true,
		`{run: ./scripts/load-secrets}, ` + action:                               true,
		`{uses: example/load-secrets@v1}, ` + action:                             true,
		`{run: "sops exec-env secrets.env 'helmbot apply --yes'"}`:               true,
		action + `, {run: 'decrypt secrets.env >> "$GITHUB_ENV"'}`:               false,
		`{uses: actions/checkout@v5}, {run: kubectl version}, ` + action:         false,
		`{run: 'echo "HELMBOT_SECRET_OTHER=a" >> "$GITHUB_ENV"'}, ` + action:     false,
		`{uses: aws-actions/configure-aws-credentials@v4}, {run: helmbot apply}`: false,
	} {
		cfg := open(t, writeTree(t, files{"helmbot.yaml": withSecrets, workflowFile: "jobs: {a: {steps: [" + steps + "]}}"})).Config
		assert.Equal(t, want, len(CheckWorkflows(cfg, cfg.Releases)) == 0, steps)
	}
}
