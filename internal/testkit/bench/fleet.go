package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

const maxNamespaces = 5

type release struct {
	chart
	namespace string
}

func (r release) path() string { return "./charts/" + r.name }

// fleet is a set of releases, with a folder that has their charts and each tool's config.
// A change to a release moves its chart from the deployed generation to the next.
type fleet struct {
	rig        *rig
	dir        string
	releases   []release
	namespaces []string
	// history is the number of revisions that each release has when a tool starts.
	history int
	// wait makes helmbot wait for readiness.
	wait bool
	// remote, if set, serves the charts.
	remote *remote

	generation int
	// settled is true while helmbot's deploy of generation is every release's latest revision.
	settled bool
	written hub.Files
}

// newFleet creates the namespaces, and leaves the deploy to stage.
func (r *rig) newFleet(ctx context.Context, name string, charts ...chart) (*fleet, error) {
	f := &fleet{rig: r, dir: filepath.Join(r.dir, name), history: 1}
	for i := range min(len(charts), maxNamespaces) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", name, i)}}
		if _, err := r.cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
		f.namespaces = append(f.namespaces, namespace.Name)
	}
	for i, c := range charts {
		f.releases = append(f.releases, release{c, f.namespaces[i%len(f.namespaces)]})
	}
	return f, nil
}

// generationOf returns the generation of release i when the first releases are changed.
func (f *fleet) generationOf(i, changed int) int {
	if i < changed {
		return f.generation + 1
	}
	return f.generation
}

// files returns the folder's contents with the first releases changed.
func (f *fleet) files(changed int) (hub.Files, error) {
	files, err := f.configs(changed)
	if err != nil || f.remote != nil {
		return files, err
	}
	for i, r := range f.releases {
		for path, content := range r.at(f.generationOf(i, changed)) {
			files["charts/"+r.name+"/"+path] = content
		}
	}
	return files, nil
}

func (f *fleet) write(changed int) error {
	files, err := f.files(changed)
	if err != nil {
		return err
	}
	for name, content := range files {
		if f.written[name] == content {
			continue
		}
		path := filepath.Join(f.dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	f.written = files
	return nil
}

// stage sets up the state from which every tool starts: all releases last deployed by helmbot,
// with the same length of history, and the first ones changed in the folder.
func (f *fleet) stage(ctx context.Context, changed int) error {
	if !f.settled {
		if err := f.settle(ctx); err != nil {
			return fmt.Errorf("deploy the starting state: %w", err)
		}
	}
	if f.history == 1 {
		if err := f.dropHistory(ctx); err != nil {
			return err
		}
	}
	return f.write(changed)
}

func (f *fleet) settle(ctx context.Context) error {
	f.generation++ // past the one that another tool may have deployed
	for range f.history {
		if err := f.write(len(f.releases)); err != nil {
			return err
		}
		if _, err := helmbotApply(ctx, f.direct()); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) dropHistory(ctx context.Context) error {
	for _, namespace := range f.namespaces {
		old := metav1.ListOptions{LabelSelector: "owner=helm,status=superseded"}
		if err := f.rig.cluster.Client.CoreV1().Secrets(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, old); err != nil {
			return err
		}
	}
	return nil
}

// deployed returns the names of the Secrets of the deployed revisions, each of which has its revision's number.
func (f *fleet) deployed(ctx context.Context) (map[string]bool, error) {
	names := map[string]bool{}
	for _, namespace := range f.namespaces {
		list, err := f.rig.cluster.Client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,status=deployed"})
		if err != nil {
			return nil, err
		}
		for _, secret := range list.Items {
			names[secret.Name] = true
		}
	}
	return names, nil
}

// deploy runs a tool that applies, and asks the cluster how many releases it gave a new revision.
func (f *fleet) deploy(ctx context.Context, apply func() (outcome, error)) (outcome, error) {
	before, err := f.deployed(ctx)
	if err != nil {
		return outcome{}, err
	}
	f.settled = false
	out, err := apply()
	if err != nil {
		return out, err
	}
	after, err := f.deployed(ctx)
	for name := range after {
		if !before[name] {
			out.releases++
		}
	}
	return out, err
}

// direct returns a job that reaches the API server without the proxy.
func (f *fleet) direct() job { return job{fleet: f, kubeconfig: f.rig.cluster.Kubeconfig} }
