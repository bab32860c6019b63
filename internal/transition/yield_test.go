package transition

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/testkit"
)

func TestTakeFrom(t *testing.T) {
	for name, c := range map[string]struct{ path, object, live, want string }{
		"the parent is gone":    {"data.k", "{}", "data: {k: v, l: w}", "data: {k: v}"},
		"a whole block is gone": {"livenessProbe.periodSeconds", "{}", "livenessProbe: {periodSeconds: 1}", "{}"},
		"the item is gone":      {"l[0].v", "{}", "l: [{v: 1}]", "{}"},
		"a new item":            {"l[0].v", "l: [{name: b, v: 2}, {name: a}]", "l: [{name: a, v: 1}]", "l: [{name: b, v: 2}, {name: a}]"},
		"an item has moved":     {"l[0].v", "l: [{name: a, v: 3}]", "l: [{name: b, v: 2}, {name: a, v: 1}]", "l: [{name: a, v: 1}]"},
		"items without names":   {"l[0].v", "l: [{v: 3}]", "l: [{v: 1}]", "l: [{v: 1}]"},
	} {
		got := takeFrom(testkit.Object(t, c.object), testkit.Object(t, c.live), []config.Path{config.MustPath(c.path)})
		assert.Equal(t, testkit.Object(t, c.want), got, name)
	}
}

func TestInjectedCAStaysWithItsWebhook(t *testing.T) {
	ca := "caBundle: " + base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
	hook := func(name, client string) string { return "{name: " + name + ", clientConfig: {" + client + "}}," }
	const blank, service = "caBundle: ''", "service: {name: s}, "
	live := testkit.Object(t, "webhooks: ["+hook("a", service+ca)+"]")
	for wanted, want := range map[string]string{
		hook("new", blank) + hook("a", blank): hook("new", blank) + hook("a", ca),
		hook("a", service):                    hook("a", service+ca),
		hook("a", "url: elsewhere"):           hook("a", "url: elsewhere"),
	} {
		var s Step
		s.Group, s.Public.Object = "admissionregistration.k8s.io", testkit.Object(t, "webhooks: ["+wanted+"]")
		assert.Equal(t, testkit.Object(t, "webhooks: ["+want+"]"), takeFrom(s.Public.Object, live, s.injectedCAs(s.Public.Object, live)))
	}
}
