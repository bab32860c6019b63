package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/helm"
	"github.com/OWNER/helmbot/internal/helm/charts"
	"github.com/OWNER/helmbot/internal/kube"
	"github.com/OWNER/helmbot/internal/secret"
)

// Running says which running releases to import.
type Running struct {
	Kubeconfig, CacheDir string
	Secrets              secret.Set
	// Cluster names one of the config's clusters. It can be empty if there is only one.
	Cluster string
	// Namespace is empty for all namespaces, and Names for all releases.
	Namespace string
	Names     []string
	// Sources says where charts come from, by name: a repository's URL, or a path from the config.
	Sources map[string]string
	// Ask puts a question to the user, and returns "" if there is no answer.
	Ask func(question string) string
}

const missingRepository = "TODO: add the repository that this chart comes from."

type importer struct {
	*Draft
	Running
	store  *helm.Store
	loader *charts.Loader
	local  []localChart
}

// ImportRunning adds a cluster's releases. It only reads from the cluster.
func (d *Draft) ImportRunning(ctx context.Context, from Running) error {
	from.Cluster = cmp.Or(from.Cluster, d.onlyCluster())
	settings, ok := d.Config.Clusters[from.Cluster]
	if !ok {
		return fmt.Errorf("give --cluster one of the clusters in %s: %s", d.Config.Path, strings.Join(slices.Sorted(maps.Keys(d.Config.Clusters)), ", "))
	}
	connection, err := kube.Connect(from.Kubeconfig, settings)
	if err != nil {
		return err
	}
	im := &importer{
		Draft: d, Running: from, loader: charts.NewLoader(d.Config, from.Secrets, from.CacheDir),
		store: &helm.Store{Cluster: connection, ConfigMaps: settings.Driver == "configmap"},
	}
	im.Sources = map[string]string{}
	maps.Copy(im.Sources, from.Sources)
	if im.local, err = d.findCharts(); err != nil {
		return err
	}
	heads, err := im.list(ctx)
	if err != nil {
		return err
	}
	for _, head := range heads {
		if d.has(config.Key{Cluster: from.Cluster, Namespace: head.Namespace, Name: head.Name}) {
			continue
		}
		if err := im.add(ctx, head); err != nil {
			return fmt.Errorf("import %s/%s: %w", head.Namespace, head.Name, err)
		}
	}
	return ctx.Err()
}

// list returns, for each installed release, the last revision that succeeded, or else the first try.
func (im *importer) list(ctx context.Context) ([]helm.Head, error) {
	byName, err := im.store.Namespace(ctx, im.Namespace)
	if err != nil {
		return nil, err
	}
	histories := map[config.Key]helm.History{}
	for _, namesakes := range byName {
		for _, head := range namesakes {
			key := config.Key{Cluster: im.Cluster, Namespace: head.Namespace, Name: head.Name}
			histories[key] = append(histories[key], head)
		}
	}
	var heads []helm.Head
	unmatched := slices.Clone(im.Names)
	for key, history := range histories {
		if history.Installed() && (len(im.Names) == 0 || slices.ContainsFunc(im.Names, key.Matches)) {
			heads, unmatched = append(heads, history.Present()[0]), slices.DeleteFunc(unmatched, key.Matches)
		}
	}
	where := cmp.Or(im.Namespace, "any namespace")
	if len(unmatched) > 0 {
		return nil, fmt.Errorf("no release named %s is installed in %s", unmatched[0], where)
	} else if len(heads) == 0 {
		return nil, fmt.Errorf("no release is installed in %s", where)
	}
	slices.SortFunc(heads, func(a, b helm.Head) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return heads, nil
}

func (im *importer) add(ctx context.Context, head helm.Head) error {
	revision, err := im.store.Load(ctx, head)
	if err != nil {
		return err
	}
	r := &release{Name: head.Name, Namespace: head.Namespace, Cluster: im.Cluster}
	p, err := newProbe(revision)
	if err != nil {
		return err
	}
	if im.locateChart(ctx, r, revision.Chart) {
		if err := p.useChart(ctx, im.loader, im.store.Cluster, r); err != nil {
			im.note("%s/%s: %v; look through its values file for secrets that the chart encodes or hashes", r.Namespace, r.Name, err)
		}
	}
	if revision.Record != nil {
		im.note("%s/%s: helmbot already deploys it from %s; set takeOwnership to move it here", r.Namespace, r.Name,
			strings.TrimPrefix(revision.Record.Owner.Repository+"/"+revision.Record.Owner.Config, "/"))
	}

	values := config.CloneValues(revision.Values)
	secret, public := p.classify(ctx)
	for _, l := range secret {
		withhold(values, l.path)
		im.addWriteOnly(r, l.path, Secret{Command: true, Source: im.printCommand(head, l.path)})
	}
	for _, l := range p.integers(ctx, public) {
		r.Set = append(r.Set, setValue{Name: l.path.String(), Value: int64(l.value.(float64))})
		withhold(values, l.path)
	}
	im.releases = append(im.releases, r)
	return im.addValues(r, values)
}

// locateChart says where a release's chart comes from, which Helm does not record.
func (im *importer) locateChart(ctx context.Context, r *release, deployed helm.ChartInfo) (found bool) {
	source, asked := im.Sources[deployed.Name]
	if !asked {
		candidates := im.candidates(ctx, deployed)
		question := fmt.Sprintf("Where does chart %s %s, of release %s/%s, come from? Give a repository's URL or a path",
			deployed.Name, deployed.Version, r.Namespace, r.Name)
		switch len(candidates) {
		case 0:
			source = im.Ask(question)
			im.Sources[deployed.Name] = source
		case 1:
			source = candidates[0]
		default:
			source = im.Ask(question + " (found in " + strings.Join(candidates, ", ") + ")")
		}
	}
	r.Chart, r.Version = deployed.Name, deployed.Version
	switch {
	case source == "":
		r.comment = missingRepository
		im.note("%s/%s: add the repository of chart %s, and look through its values file for secrets that the chart encodes or hashes",
			r.Namespace, r.Name, deployed.Name)
	case !strings.Contains(source, "://"):
		r.Chart, r.Version = source, ""
	case strings.HasSuffix(source, ".tgz"), strings.HasPrefix(source, "oci://") && strings.HasSuffix(source, "/"+deployed.Name):
		r.Chart = source
	default:
		r.Repository = source
	}
	return source != ""
}

// candidates prefers the repository's own charts, and among those the ones of the deployed version.
func (im *importer) candidates(ctx context.Context, deployed helm.ChartInfo) []string {
	var namesakes, exact []string
	for _, chart := range im.local {
		if chart.Name == deployed.Name {
			namesakes = append(namesakes, im.relative(chart.dir))
			if chart.Version == deployed.Version {
				exact = append(exact, im.relative(chart.dir))
			}
		}
	}
	switch {
	case len(exact) > 0:
		return exact
	case len(namesakes) > 0:
		im.note("chart %s: version %s is deployed, and this repository has another; the plan will show the difference", deployed.Name, deployed.Version)
		return namesakes
	}
	return im.loader.Search(ctx, deployed.Name, deployed.Version)
}

// printCommand returns a shell pipeline that prints one deployed value.
func (im *importer) printCommand(head helm.Head, at config.Path) string {
	filter := "."
	for _, step := range at {
		if key, _ := json.Marshal(step.Key); step.IsIndex {
			filter += fmt.Sprintf("[%d]", step.Index)
		} else {
			filter += "[" + string(key) + "]"
		}
	}
	command := fmt.Sprintf("helm get values %s -n %s --revision %d -o json", head.Name, head.Namespace, head.Revision)
	if context := im.Config.Clusters[im.Cluster].Context; context != "" {
		command += " --kube-context " + shellQuote(context)
	}
	if im.store.ConfigMaps {
		command = "HELM_DRIVER=configmap " + command
	}
	return command + " | jq -j " + shellQuote(filter)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
