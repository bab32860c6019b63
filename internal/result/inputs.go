package result

import "github.com/OWNER/helmbot/internal/digest"

// InputState says where an input's value comes from.
type InputState string

// The states of an input.
const (
	InputGiven   InputState = "given"   // by this job
	InputKept    InputState = "kept"    // the job gives none, so the deployed one stays
	InputNewer   InputState = "newer"   // the deployed one stays, because the job of a newer commit gave it
	InputPending InputState = "pending" // there is none yet
)

// Input is a public string that a release takes from a job.
type Input struct {
	Name  string     `json:"name"`
	Value string     `json:"value"`
	State InputState `json:"state"`
	// Commit is the one whose job gave the value, if that is known.
	Commit string `json:"commit,omitempty"`
}

// JobInputsDigest digests the values of the release's inputs. It is empty if it has none.
func (r *Release) JobInputsDigest() string {
	if len(r.Inputs) == 0 {
		return ""
	}
	values := map[string]any{}
	for _, input := range r.Inputs {
		values[input.Name] = input.Value
	}
	return digest.Of(values)
}
