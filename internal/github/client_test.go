package github

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// startHub returns a stand-in with the open pull request 1, and a client with a workflow's token.
func startHub(t *testing.T) (*hub.Hub, *Client) {
	t.Helper()
	h, err := hub.Start(t.TempDir(), "acme/shop")
	require.NoError(t, err)
	t.Cleanup(h.Close)
	for _, branch := range []string{"main", "topic"} {
		_, err = h.Commit(branch, "change", hub.Files{branch: "1"})
		require.NoError(t, err)
	}
	_, err = h.Open(hub.Pull{Author: "author", Branch: "topic"})
	require.NoError(t, err)
	return h, connect(t, h.APIURL(), Credentials{Token: h.Token(hub.ActionsLogin, hub.AllPermissions())})
}

func connect(t *testing.T, url string, creds Credentials) *Client {
	t.Helper()
	c, err := NewClient(url, "acme/shop", creds, NewRunner(io.Discard, os.Getenv))
	require.NoError(t, err)
	return c
}

func TestCreatingSurvivesEachFaultWithoutADuplicate(t *testing.T) {
	for _, fault := range hub.Faults() {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			h, c := startHub(t)
			var posts atomic.Int32
			h.Intercept(func(r *http.Request) hub.Fault {
				if r.Method == http.MethodPost && posts.Add(1) == 1 {
					return fault
				}
				return ""
			})
			issue, err := c.OpenIssue(t.Context(), "title", "marker\ntext")
			require.NoError(t, err)
			require.Len(t, h.State().Issues, 1)
			assert.Equal(t, h.State().Issues[0].Number, issue.Number)
		})
	}
}

func TestRateLimitWait(t *testing.T) {
	date := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	spent := http.Header{
		"X-Ratelimit-Remaining": {"0"}, "Date": {date.Format(http.TimeFormat)},
		"X-Ratelimit-Reset": {strconv.FormatInt(date.Unix()+90, 10)},
	}
	for name, c := range map[string]struct {
		code    int
		header  http.Header
		body    string
		wait    time.Duration
		limited bool
	}{
		"retry-after on 403":            {403, http.Header{"Retry-After": {"7"}}, "", 7 * time.Second, true},
		"reset by GitHub's clock":       {403, spent, "", 91 * time.Second, true},
		"reset on 429":                  {429, spent, "", 91 * time.Second, true},
		"bare 429":                      {429, nil, "", time.Minute, true},
		"secondary limit in the body":   {403, nil, "You have exceeded a secondary rate limit", time.Minute, true},
		"a missing permission is final": {403, nil, "Resource not accessible by integration", time.Minute, false},
	} {
		wait, limited := rateLimitWait(&http.Response{StatusCode: c.code, Header: c.header, Body: &bufferedBody{content: []byte(c.body)}}, 0)
		assert.Equal(t, c.limited, limited, name)
		assert.Equal(t, c.wait, wait, name)
	}
}

func TestASpentQuota(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
		if requests.Add(1) > 1 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	c := connect(t, server.URL, Credentials{Token: "ghs_x"})
	_, err := c.Pull(t.Context(), 1)
	require.NoError(t, err)
	_, err = c.Pull(t.Context(), 1)
	require.ErrorIs(t, err, ErrRateLimited, "an hour is too long to wait")
	assert.EqualValues(t, 2, requests.Load(), "the transport decides, not go-github")
}

func TestTheTokenDoesNotFollowARedirectToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"user": {"login": "got:%s"}}`, r.Header.Get("Authorization"))
	}))
	defer other.Close()
	api := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer api.Close()
	pull, err := connect(t, api.URL, Credentials{Token: "ghs_x"}).Pull(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "got:", pull.Author)
}

func TestOwnCommentsReadsEveryPage(t *testing.T) {
	h, c := startHub(t)
	for i := range 230 {
		_, err := h.Comment(1, "author", fmt.Sprint("marker ", i))
		require.NoError(t, err)
	}
	_, err := c.AddComment(t.Context(), 1, "marker")
	require.NoError(t, err)
	own, err := c.OwnComments(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, own, 1)
	assert.Equal(t, "marker", own[0].Body)
}

func TestIdentities(t *testing.T) {
	h, _ := startHub(t)
	key, err := h.InstallApp()
	require.NoError(t, err)
	for login, creds := range map[string]Credentials{
		hub.AppLogin: {AppID: hub.AppID, PrivateKey: strings.ReplaceAll(key, "\n", `\n`)},
		"person":     {Token: h.Token("person", hub.AllPermissions())},
		"other[bot]": {Token: h.Token("other[bot]", hub.AllPermissions()), Login: "other[bot]"},
	} {
		var log strings.Builder
		c, err := NewClient(h.APIURL(), h.Repository, creds, NewRunner(&log, os.Getenv))
		require.NoError(t, err)
		_, err = c.AddComment(t.Context(), 1, "by "+login)
		require.NoError(t, err)
		own, err := c.OwnComments(t.Context(), 1)
		require.NoError(t, err)
		require.Len(t, own, 1)
		assert.Equal(t, "by "+login, own[0].Body)
		if creds.AppID != 0 {
			token, err := c.Token(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "::add-mask::"+token+"\n", log.String())
		}
	}
	_, err = connect(t, h.APIURL(), Credentials{Token: h.Token("third[bot]", hub.AllPermissions())}).AddComment(t.Context(), 1, "x")
	require.ErrorContains(t, err, "set the action's input bot-login to third[bot]")
	_, err = connect(t, h.APIURL(), Credentials{AppID: hub.AppID + 1, PrivateKey: key}).Pull(t.Context(), 1)
	require.ErrorContains(t, err, "authenticate as the GitHub App")
	_, err = NewClient(h.APIURL(), h.Repository, Credentials{AppID: 1, PrivateKey: "hunter2"}, NewRunner(io.Discard, os.Getenv))
	require.ErrorContains(t, err, "PEM")
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	h, _ := startHub(t)
	c := connect(t, h.APIURL(), Credentials{Token: h.Token(hub.ActionsLogin, hub.Permissions{"statuses": "read"})})
	err := c.SetStatus(t.Context(), h.Tip("main"), Status{Context: "x", State: Success})
	require.ErrorContains(t, err, `needs the permission "statuses: write"`)
	assert.True(t, Forbidden(err))
	assert.Len(t, h.Exchanges(), 1)
}

func TestALongDescriptionIsCut(t *testing.T) {
	h, c := startHub(t)
	require.NoError(t, c.SetStatus(t.Context(), h.Tip("main"), Status{Context: "x", State: Success, Description: "🚀" + strings.Repeat("é", 500)}))
	assert.Equal(t, strings.Repeat("é", 139)+"…", h.State().Statuses[0].Description)
}

func TestRolesAndReviews(t *testing.T) {
	h, c := startHub(t)
	for name, want := range map[string]Role{"read": Read, "triage": Read, "write": Write, "maintain": Maintain, "admin": Admin} {
		h.SetRole(name, name)
		got, err := c.Role(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.False(t, Admin.AtLeast("unheard-of"))

	for _, review := range [][2]string{
		{"a", "APPROVED"}, {"a", "COMMENTED"}, {"b", "APPROVED"}, {"b", "CHANGES_REQUESTED"}, {"c", "APPROVED"}, {"c", "DISMISSED"},
	} {
		require.NoError(t, h.Review(1, review[0], review[1]))
	}
	reviews, err := c.Reviews(t.Context(), 1)
	require.NoError(t, err)
	submitted := h.State().Reviews
	assert.Equal(t, []Review{{"a", true, h.Tip("topic"), submitted[0].Submitted}, {"b", false, h.Tip("topic"), submitted[3].Submitted}}, reviews)
}

func TestMergedAsFindsAPullRequestMergedLongAgo(t *testing.T) {
	h, c := startHub(t)
	push, err := h.Merge(1, "squash")
	require.NoError(t, err)
	for number := 2; number < 3+pageSize; number++ {
		_, err = h.Open(hub.Pull{Author: "author", Branch: "topic"})
		require.NoError(t, err)
		_, err = h.ClosePull(number)
		require.NoError(t, err)
	}
	pulls, err := c.MergedAs(t.Context(), "main", push.SHA, []string{push.SHA})
	require.NoError(t, err)
	require.Len(t, pulls, 1)
	assert.Equal(t, 1, pulls[0].Number)
}
