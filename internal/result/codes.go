package result

// Codes of consequences, gravest first.
const (
	CodeDelete      = "delete"
	CodeUndone      = "manual-change-undone"
	CodeRegenerated = "regenerated" // also a warning
	CodeRestart     = "restart"
	CodeImage       = "image"
	CodeHook        = "hook"
)

// Codes of findings about a release's inputs.
const (
	CodeInput         = "input"
	CodeChart         = "chart" // also a warning
	CodeChartMoved    = "chart-moved"
	CodeTemplate      = "template"
	CodeSchema        = "schema"
	CodeLint          = "lint"
	CodeReference     = "reference"
	CodeTooLarge      = "too-large"
	CodeDuplicate     = "duplicate"
	CodeUnknownHook   = "unknown-hook"
	CodeMissingSecret = "missing-secret"
	CodeSharedSecret  = "shared-secret"
	CodeKeyService    = "key-service"
	CodeMissingInput  = "missing-input"
	CodeLateInput     = "late-input"
	CodeUnusedInput   = "unused-input"
	CodeMissingNeed   = "missing-need"
	CodeOptionalFile  = "optional-file"
	CodeStandIns      = "stand-ins"
	CodeWorkflow      = "workflow" // a warning
	CodeStandInsShown = "stand-ins-shown"
	CodeUnusedSecret  = "unused-secret"
	CodeNotRotated    = "not-rotated"
	CodeOtherBranch   = "other-branch"
	CodeProvisional   = "provisional"
)

// Codes of findings about what is deployed.
const (
	CodeOrphaned       = "orphaned"
	CodeChangedOutside = "changed-outside"
	CodeOwnedElsewhere = "owned-elsewhere"
	CodePending        = "pending"
	CodeInProgress     = "in-progress"
	CodeRecovery       = "recovery"
	CodeDroppedValues  = "dropped-values"
	CodeOwnership      = "ownership"
	CodeAdopted        = "adopted"
	CodeConflict       = "conflict"
	CodeProtected      = "protected"
	CodeNamespace      = "namespace"
	CodeCRDNotApplied  = "crd-not-applied"
	CodeRemovedAPI     = "removed-api"
	CodeUnknownKind    = "unknown-kind"
)

// Codes of the API server's refusals and warnings.
const (
	CodeImmutable    = "immutable"
	CodeInvalid      = "invalid"
	CodeUnknownField = "unknown-field"
	CodeAdmission    = "admission"
	CodeForbidden    = "forbidden"
	CodeNotFound     = "not-found"
	CodeExists       = "exists"
	CodeCluster      = "cluster"
	CodeAPIWarning   = "api-warning"
	CodeDeprecated   = "deprecated"
)

// Codes of findings about a run.
const (
	CodeError       = "error"
	CodeTimeout     = "timeout"
	CodeInterrupted = "interrupted"
	CodeStale       = "stale"
	CodeRefused     = "refused"
	CodeSkipped     = "skipped"
	CodeNotReady    = "not-ready"
	CodeHookFailed  = "hook-failed"
	CodeRolledBack  = "rolled-back"
	CodeThrottled   = "throttled"
	CodeUnchecked   = "unchecked"
	CodeOverwritten = "overwritten"
	CodeKept        = "kept"
)
