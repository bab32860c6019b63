package publish

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/digest"
	"github.com/OWNER/helmbot/internal/github"
	"github.com/OWNER/helmbot/internal/result"
)

// Stamp identifies the charts that a plan was made from. A commit does not fix a remote chart's content,
// so an approval or a command must be later than the plan that first showed that content.
//
// The comment cannot be the witness of when that was, since any writer can edit it. Each helmbot/plan
// status therefore carries the stamp in its link: GitHub dates a status, and never changes or drops one.
// The zero value is no stamp.
type Stamp struct {
	pull int
	// remote digests the charts that come from a repository, and is empty if there are none.
	remote string
	// inputs digests the releases' inputs, and charts all their charts. If only charts moves, a local chart's
	// remote dependency has.
	inputs, charts string
}

const stampParameter = "helmbot"

// NewStamp stamps the releases that a pull request changes. There is no stamp if a chart did not load.
func NewStamp(pull int, cfg *config.Config, releases []*result.Release) Stamp {
	var remote, inputs, charts []string
	for _, r := range releases {
		wanted := cfg.Release(r.Key())
		switch {
		case wanted == nil || wanted.State == config.StateAbsent:
			continue
		case r.Chart.Digest == "":
			return Stamp{}
		case !wanted.LocalChart():
			remote = append(remote, r.Key().String(), r.Chart.Digest)
		}
		inputs = append(inputs, r.Key().String(), r.InputDigest)
		charts = append(charts, r.Chart.Digest)
	}
	s := Stamp{pull: pull, inputs: digest.Of(inputs)[:16], charts: digest.Of(charts)[:16]}
	if len(remote) > 0 {
		s.remote = digest.Of(remote)[:16]
	}
	return s
}

func (s Stamp) addTo(link string) string {
	u, err := url.Parse(link)
	if s.pull == 0 || err != nil {
		return link
	}
	u.RawQuery = fmt.Sprintf("%s=%d.%s.%s.%s", stampParameter, s.pull, s.remote, s.inputs, s.charts)
	return u.String()
}

func stampIn(link string) Stamp {
	u, err := url.Parse(link)
	if err != nil {
		return Stamp{}
	}
	parts := strings.Split(u.Query().Get(stampParameter), ".")
	if len(parts) != 4 {
		return Stamp{}
	}
	pull, _ := strconv.Atoi(parts[0]) // Zero is no pull request's.
	return Stamp{pull: pull, remote: parts[1], inputs: parts[2], charts: parts[3]}
}

func (s Stamp) sameRemoteContent(other Stamp) bool {
	return s.remote == other.remote && (s.inputs != other.inputs || s.charts == other.charts)
}

// History is what a commit's statuses say of its plans on one pull request.
type History struct {
	// Planned is when the commit was first planned.
	Planned time.Time
	// ChartsChanged is when a plan first showed the present remote content; zero if there is no such content.
	ChartsChanged time.Time
	// Unseen is true if the latest plan showed other remote content than the present.
	Unseen bool
}

// History reads a commit's helmbot/plan statuses, oldest first, for a plan with this stamp. Where no
// status has a stamp, all that is known is that the plan was on show by the comment's latest edit.
func (s Stamp) History(statuses []github.Status, edited time.Time) History {
	var h History
	var last Stamp
	for _, status := range statuses {
		stamp := stampIn(status.URL)
		if stamp.pull == 0 || stamp.pull != s.pull {
			continue
		}
		first := last == Stamp{}
		if first {
			h.Planned = status.At
		}
		if (first && stamp.remote != "") || (!first && !stamp.sameRemoteContent(last)) {
			h.ChartsChanged = status.At
		}
		last = stamp
	}
	switch {
	case last != Stamp{}:
		h.Unseen = !s.sameRemoteContent(last)
	case s.remote != "" || s == Stamp{}:
		h = History{Planned: edited, ChartsChanged: edited}
	default:
		h = History{Planned: edited}
	}
	return h
}
