// Command demo takes examples/basic through a pull request's life, with the real binary, a real control
// plane and the GitHub stand-in. It prints the comments and cleans up. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/OWNER/helmbot/internal/testkit"
	"github.com/OWNER/helmbot/internal/testkit/hub"
)

const password = "never-shown-anywhere"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	hub     *hub.Hub
	cluster *testkit.Cluster
	binary  string
	// shown has the comments as they were last printed.
	shown map[int]string
}

func run(ctx context.Context) (err error) {
	d := &demo{shown: map[int]string{}}
	files, err := hub.ReadFiles("examples/basic")
	if err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	if d.binary, err = filepath.Abs("bin/helmbot"); err != nil {
		return err
	}
	fmt.Println("Starting a Kubernetes control plane and a GitHub stand-in on loopback.")
	if d.cluster, err = testkit.StartCluster(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.cluster.Stop()) }()
	dir, err := os.MkdirTemp("", "helmbot-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if d.hub, err = hub.Start(dir, "acme/shop"); err != nil {
		return err
	}
	defer d.hub.Close()
	d.hub.SetRole("author", "write")
	d.hub.SetRole("reviewer", "write")

	for i, step := range d.steps(files) {
		fmt.Printf("\n━━━ %d. %s\n", i+1, step.title)
		if err := d.play(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

type step struct {
	title string
	// mode is that of the workflow's job for the event.
	mode string
	do   func() (hub.Event, error)
}

func (d *demo) steps(files hub.Files) []step {
	edit := func(path, old, with string) hub.Files {
		files[path] = strings.Replace(files[path], old, with, 1)
		return hub.Files{path: files[path]}
	}
	return []step{
		{"main has a chart and helmbot.yaml, and its push installs the release", "apply", func() (hub.Event, error) {
			return d.hub.Commit("main", "Add the shop", files)
		}},
		{"A pull request changes a value", "plan", func() (hub.Event, error) {
			if _, err := d.hub.Commit("greeting", "Greet warmly", edit("helmbot.yaml", "Hello", "Hello again")); err != nil {
				return hub.Event{}, err
			}
			return d.hub.Open(hub.Pull{Author: "author", Branch: "greeting"})
		}},
		{"A reviewer approves, and the author comments /apply", "apply", func() (hub.Event, error) {
			if err := d.hub.Review(1, "reviewer", "APPROVED"); err != nil {
				return hub.Event{}, err
			}
			return d.hub.Comment(1, "author", "/apply")
		}},
		{"A second push edits a template, with no version bump", "plan", func() (hub.Event, error) {
			return d.hub.Commit("greeting", "Use a smaller image", edit("charts/web/templates/deployment.yaml", "AppVersion }}", "AppVersion }}-alpine"))
		}},
		{"The pull request is merged", "apply", func() (hub.Event, error) { return d.hub.Merge(1, "squash") }},
	}
}

func (d *demo) play(ctx context.Context, s step) error {
	event, err := s.do()
	if err != nil {
		return err
	}
	job := hub.Job{Binary: d.binary, Event: event, Inputs: map[string]string{"mode": s.mode, "kubeconfig": d.cluster.Kubeconfig}}
	if s.mode == "apply" {
		job.Env = []string{"HELMBOT_SECRET_DB_PASSWORD=" + password}
	}
	outcome, err := d.hub.Run(ctx, job)
	if err != nil {
		return err
	}
	if outcome.Failed {
		return fmt.Errorf("the job failed:\n%s", outcome.Log)
	}
	d.printComments()
	return d.printCluster(ctx)
}

func (d *demo) printComments() {
	for _, c := range d.hub.State().Comments {
		before, edited := d.shown[c.ID]
		if before == c.Body || c.Author != hub.ActionsLogin {
			continue
		}
		d.shown[c.ID] = c.Body
		verb := "comments"
		if edited {
			verb = "edits its comment"
		}
		_, visible, _ := strings.Cut(strings.TrimSpace(c.Body), "\n")
		fmt.Printf("\nhelmbot %s:\n│ %s\n", verb, strings.ReplaceAll(visible, "\n", "\n│ "))
	}
}

func (d *demo) printCluster(ctx context.Context) error {
	client, options := d.cluster.Client, metav1.GetOptions{}
	page, pageErr := client.CoreV1().ConfigMaps("shop").Get(ctx, "web", options)
	secret, secretErr := client.CoreV1().Secrets("shop").Get(ctx, "web", options)
	deployment, deploymentErr := client.AppsV1().Deployments("shop").Get(ctx, "web", options)
	if err := errors.Join(pageErr, secretErr, deploymentErr); err != nil {
		return err
	}
	if string(secret.Data["DB_PASSWORD"]) != password {
		return errors.New("the cluster does not have the password")
	}
	fmt.Printf("\nThe cluster has the page %q, the image %s and the password. Ready pods: %d.\n",
		page.Data["index.html"], deployment.Spec.Template.Spec.Containers[0].Image, deployment.Status.ReadyReplicas)
	return nil
}
