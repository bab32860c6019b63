package adopt

import (
	"bytes"
	"context"
	_ "embed" // For workflowTemplate.
	"slices"
	"strings"
	"text/template"

	"github.com/OWNER/helmbot/internal/config"
)

//go:embed workflow.yml.tmpl
var workflowTemplate string

// planEnvironment holds the credentials that can only plan.
const planEnvironment = "plan"

// A workflowJob is a job of the new workflow that reaches a cluster.
type workflowJob struct {
	ID, Environment string
	// Cluster is empty if the job handles all of them.
	Cluster string
	// After is the id of the job whose commit this one takes; empty for the first.
	After string
	// MergeOnly is true if the cluster's policy makes it pointless to start the job for a comment.
	MergeOnly bool
	// Kubeconfig is the name of the secret with the job's kubeconfig, if a cluster needs one. OIDC is true if
	// a cluster logs in with the job's token.
	Kubeconfig string
	OIDC       bool
	Secrets    []string
	// SOPS is true if the job decrypts SOPS files.
	SOPS bool
}

// sopsKey is the secret, and the variable, that gives sops an age key.
const sopsKey = "SOPS_AGE_KEY"

func hasSecretFiles(cfg *config.Config, cluster string) bool {
	return slices.ContainsFunc(cfg.Releases, func(r *config.Release) bool { return r.Cluster == cluster && len(r.SecretFiles) > 0 })
}

func (j *workflowJob) logIn(cfg *config.Config, kubeconfig string, clusters ...string) {
	for _, name := range clusters {
		if cfg.Clusters[name].Server != "" {
			j.OIDC = true
		} else {
			j.Kubeconfig = kubeconfig
		}
	}
}

// deployJobs returns a job for each cluster, in the config's order.
func deployJobs(cfg *config.Config) []workflowJob {
	clusters := cfg.ClusterNames()
	if len(clusters) == 1 {
		job := workflowJob{ID: "apply", Environment: DeployEnvironment(cfg, clusters[0]), Secrets: cfg.SecretNames("")}
		job.SOPS = hasSecretFiles(cfg, clusters[0])
		job.logIn(cfg, "APPLY_KUBECONFIG", clusters...)
		return []workflowJob{job}
	}
	var jobs []workflowJob
	ids := []string{"detect", "plan", "queue", "drift"}
	for i, cluster := range clusters {
		id := slug(cluster)
		if id == "" || id[0] < 'a' { // A job's id starts with a letter.
			id = "deploy-" + id
		}
		job := workflowJob{
			ID:          unique(id, "-", func(id string) bool { return slices.Contains(ids, id) }),
			Environment: DeployEnvironment(cfg, cluster), Cluster: cluster,
			MergeOnly: cfg.PolicyFor(cluster).Apply == "merge", Secrets: cfg.SecretNames(cluster), SOPS: hasSecretFiles(cfg, cluster),
		}
		job.logIn(cfg, "APPLY_KUBECONFIG", cluster)
		if i > 0 {
			job.After = jobs[i-1].ID
		}
		ids = append(ids, job.ID)
		jobs = append(jobs, job)
	}
	return jobs
}

// DeployEnvironment is the GitHub environment in which the workflow from Init applies a cluster.
func DeployEnvironment(cfg *config.Config, cluster string) string {
	switch {
	case len(cfg.Clusters) == 1:
		return "deploy"
	case strings.EqualFold(cluster, planEnvironment):
		return "deploy-" + cluster
	}
	return cluster
}

func addWorkflow(ctx context.Context, d *Draft, setup Setup) error {
	if steps := findSteps(d.Config); len(steps) > 0 {
		d.note("%s runs helmbot already, and was left as it is", steps[0].file)
		d.noteMissingSecrets()
		for _, warning := range Warnings(d.Config) {
			d.note("%v", &warning)
		}
		return nil
	}
	name := unique(workflowDir+"/helmbot", "-", func(name string) bool { return d.exists(name + ".yml") }) + ".yml"
	parsed, err := template.New("").Delims("[[", "]]").Funcs(template.FuncMap{"envLine": envLine}).Parse(workflowTemplate)
	if err != nil {
		return err
	}
	if setup.Branch == "" {
		setup.Branch = defaultBranch(ctx, d.Config.Root)
	}
	plan := workflowJob{Environment: planEnvironment, Secrets: repositorySecrets(d.Config)}
	plan.logIn(d.Config, "PLAN_KUBECONFIG", d.Config.ClusterNames()...)
	deploy := deployJobs(d.Config)
	var text bytes.Buffer
	err = parsed.Execute(&text, struct {
		Setup
		Config  string
		Plan    workflowJob
		Deploy  []workflowJob
		Several bool
		Inputs  []string
	}{setup, d.Config.Path, plan, deploy, len(deploy) > 1, d.Config.UsedInputs()})
	d.files[name] = text.Bytes()

	for _, job := range append([]workflowJob{plan}, deploy...) {
		secrets := slices.DeleteFunc(append([]string{job.Kubeconfig}, job.Secrets...), func(name string) bool { return name == "" })
		if job.SOPS {
			secrets = append(secrets, sopsKey)
		}
		if len(secrets) == 0 {
			d.note("in GitHub, create the environment %s and limit it to the branch %s", job.Environment, setup.Branch)
			continue
		}
		d.note("in GitHub, create the environment %s, limit it to the branch %s, and give it these secrets: %s",
			job.Environment, setup.Branch, strings.Join(secrets, ", "))
	}
	for _, input := range d.Config.UsedInputs() {
		d.note("in %s, give the job %s a value for the input %s", name, deploy[0].ID, input)
	}
	d.note("give the jobs' identities their roles in each cluster: `helmbot rbac plan` and `helmbot rbac apply` print them")
	d.note("merge %s by itself first: GitHub runs the workflow that is on %s, so only later pull requests are planned", name, setup.Branch)
	if plan.OIDC {
		d.note("merge the config's clusters with it: a pull request cannot choose which server gets a job's token")
	}
	return err
}
