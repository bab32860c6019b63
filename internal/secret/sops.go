package secret

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// sopsPrefix starts the name of a variable that is given to sops alone, without the prefix. It is for
// the credentials of a key service, such as VAULT_TOKEN.
const sopsPrefix = "HELMBOT_SOPS_"

// decryptTimeout limits one run of sops, which may ask a key service.
const decryptTimeout = 2 * time.Minute

// takeSOPSVariables removes SOPS's own variables, such as SOPS_AGE_KEY, from the environment, and returns them.
func takeSOPSVariables() (taken []string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "SOPS_") || strings.HasPrefix(name, sopsPrefix) {
			taken = append(taken, strings.TrimPrefix(variable, sopsPrefix))
			_ = os.Unsetenv(name) // It fails only for a name that the environment cannot hold.
		}
	}
	return taken
}

// Decrypt returns the values in a SOPS file of YAML or JSON, through the sops program. The plain text
// passes through pipes only. The error holds nothing that sops printed, which can be a hash of that text.
func (s Set) Decrypt(ctx context.Context, encrypted []byte) (Sealed[map[string]any], error) {
	ctx, cancel := context.WithTimeoutCause(ctx, decryptTimeout, fmt.Errorf("sops did not finish within %s", decryptTimeout))
	defer cancel()
	// A .sops.yaml may be a pull request's, and decrypting needs none. JSON is read as YAML too, so that
	// sops sees the key services that helmbot has checked.
	cmd := exec.CommandContext(ctx, "sops", "--config", os.DevNull, "--decrypt", "--input-type", "yaml", "--output-type", "json", "/dev/stdin")
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(encrypted), time.Second
	cmd.Env = append(os.Environ(), s.sops.Reveal()...)
	plain, err := cmd.Output()
	var values map[string]any
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = sopsFailure(err)
	case json.Unmarshal(plain, &values) != nil:
		err = errors.New("sops did not print a map of values")
	}
	resolveMergeKeys(values)
	return Seal(values), err
}

// resolveMergeKeys gives each map the entries that it inherits through YAML's "<<", which sops takes for a key like any other.
func resolveMergeKeys(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			resolveMergeKeys(item)
		}
	case map[string]any:
		for _, inner := range value {
			resolveMergeKeys(inner)
		}
		sources, isList := value["<<"].([]any)
		if !isList {
			sources = []any{value["<<"]}
		}
		for _, source := range sources {
			inherited, _ := source.(map[string]any)
			for key, inner := range inherited {
				if _, set := value[key]; !set {
					value[key] = inner
				}
			}
		}
	}
}

// sopsFailure explains a failure by SOPS's documented exit codes.
func sopsFailure(err error) error {
	const badValue, badMAC, noMAC, noKey = 25, 51, 52, 128
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("the program sops is not on PATH; install it in the job that applies")
	case !ran:
		return fmt.Errorf("run sops: %w", err)
	}
	switch code := exit.ExitCode(); code {
	case noKey:
		return errors.New("sops has no key that opens it; give the job that applies one, as in SOPS_AGE_KEY")
	case badValue, badMAC, noMAC:
		return errors.New("it was changed without sops, as by a merge or by hand; edit it with sops")
	default:
		return fmt.Errorf("sops failed with exit code %d; run sops decrypt on it to see why", code)
	}
}
