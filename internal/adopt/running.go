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
	"github.com/OWNER/helmbot/internal/kube"
)

// Running says which running releases to import.
type Running struct {
	Screening
	Kubeconfig string
	// Clusters names clusters of the config. It can be empty if there is only one.
	Clusters []string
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
	*screen
	from  Running
	local []localChart
	// cluster and store are those of the cluster that is being read.
	cluster string
	store   *helm.Store
	// matched holds the names that a release has had.
	matched map[string]bool
}

// ImportRunning adds the releases of one or more clusters. It only reads from them.
func (d *Draft) ImportRunning(ctx context.Context, from Running) (err error) {
	im := &importer{from: from, matched: map[string]bool{}}
	im.from.Sources = map[string]string{}
	maps.Copy(im.from.Sources, from.Sources)
	if im.screen, err = newScreen(d, from.Screening); err != nil {
		return err
	}
	if im.local, err = d.findCharts(); err != nil {
		return err
	}
	if len(from.Clusters) == 0 {
		from.Clusters = []string{d.onlyCluster()}
	}
	for _, im.cluster = range from.Clusters {
		if err := im.importCluster(ctx); err != nil {
			return err
		}
	}
	where := cmp.Or(from.Namespace, "any namespace")
	for _, name := range from.Names {
		if !im.matched[name] {
			return fmt.Errorf("no release named %s is installed in %s", name, where)
		}
	}
	if len(im.matched) == 0 {
		return fmt.Errorf("no release is installed in %s", where)
	}
	return nil
}

func (d *Draft) askForCluster() error {
	return fmt.Errorf("give --cluster one of the clusters in %s: %s", d.Config.Path, strings.Join(d.Config.ClusterNames(), ", "))
}

func (im *importer) importCluster(ctx context.Context) error {
	settings, ok := im.Config.Clusters[im.cluster]
	if !ok {
		return im.askForCluster()
	}
	connection, err := kube.Connect(im.from.Kubeconfig, settings)
	if err != nil {
		return err
	}
	im.store = &helm.Store{Cluster: connection, ConfigMaps: settings.Driver == "configmap"}
	heads, err := im.list(ctx)
	if err != nil {
		return err
	}
	for _, head := range heads {
		if im.has(config.Key{Cluster: im.cluster, Namespace: head.Namespace, Name: head.Name}) {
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
	byName, err := im.store.Namespace(ctx, im.from.Namespace)
	if err != nil {
		return nil, err
	}
	histories := map[config.Key]helm.History{}
	for _, namesakes := range byName {
		for _, head := range namesakes {
			key := config.Key{Cluster: im.cluster, Namespace: head.Namespace, Name: head.Name}
			histories[key] = append(histories[key], head)
		}
	}
	var heads []helm.Head
	for key, history := range histories {
		names := slices.DeleteFunc(slices.Clone(im.from.Names), func(name string) bool { return !key.Matches(name) })
		if history.Installed() && (len(im.from.Names) == 0 || len(names) > 0) {
			heads = append(heads, history.Present()[0])
			for _, name := range append(names, key.String()) {
				im.matched[name] = true
			}
		}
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
	r := &release{Name: head.Name, Namespace: head.Namespace, Cluster: im.cluster}
	stored, err := revision.Documents(&helm.Parser{})
	if err != nil {
		return err
	}
	p := &probe{values: revision.Values.Reveal(), stored: stored.Reveal()}
	catalog, err := im.store.Cluster.Catalog(ctx)
	if err != nil {
		return err
	}
	if im.locateChart(ctx, r, revision.Chart) {
		im.useChart(ctx, p, catalog, r)
	}
	if revision.Record != nil {
		p.writeOnly = slices.Collect(maps.Keys(revision.Record.WriteOnly))
		im.note("%s/%s: helmbot already deploys it from %s; set takeOwnership to move it here", r.Namespace, r.Name,
			strings.TrimPrefix(revision.Record.Owner.Repository+"/"+revision.Record.Owner.Config, "/"))
	}
	p.noteArgoHooks(im.Draft, r)

	r.values = config.CloneValues(p.values)
	im.sift(ctx, r, p, r.values, func(at config.Path) Secret { return Secret{Command: true, Source: im.printCommand(head, at)} })
	for _, l := range p.integers(ctx, leaves(r.values)) {
		r.Set = append(r.Set, setValue{Name: l.path.String(), Value: int64(l.value.(float64))})
		withhold(r.values, l.path)
	}
	im.releases = append(im.releases, r)
	return nil
}

// locateChart says where a release's chart comes from, which Helm does not record.
func (im *importer) locateChart(ctx context.Context, r *release, deployed helm.ChartInfo) (found bool) {
	source, asked := im.from.Sources[deployed.Name]
	if !asked {
		candidates := im.candidates(ctx, deployed)
		question := fmt.Sprintf("Where does chart %s %s, of release %s/%s, come from? Give a repository's URL or a path",
			deployed.Name, deployed.Version, r.Namespace, r.Name)
		switch len(candidates) {
		case 0:
			source = im.from.Ask(question)
			im.from.Sources[deployed.Name] = source
		case 1:
			source = candidates[0]
		default:
			source = im.from.Ask(question + " (found in " + strings.Join(candidates, ", ") + ")")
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
	case im.Offline:
		return nil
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
	if context := im.Config.Clusters[im.cluster].Context; context != "" {
		command += " --kube-context " + shellQuote(context)
	}
	if im.store.ConfigMaps {
		command = "HELM_DRIVER=configmap " + command
	}
	return command + " | jq -j " + shellQuote(filter)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
