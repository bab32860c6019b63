// Package plan compares the releases that a config wants with those that are deployed.
package plan

import res "github.com/OWNER/helmbot/internal/result"

// The public types and constants, by their short names.
type (
	Plan         = res.Plan
	Action       = res.Action
	Result       = res.Result
	Release      = res.Release
	Chart        = res.Chart
	Metadata     = res.Metadata
	Deployed     = res.Deployed
	SecretState  = res.SecretState
	Secret       = res.Secret
	ObjectAction = res.ObjectAction
	Object       = res.Object
	Hunk         = res.Hunk
	Finding      = res.Finding
)

// The public constants.
const (
	FormatVersion      = res.FormatVersion
	Install            = res.Install
	Upgrade            = res.Upgrade
	Uninstall          = res.Uninstall
	None               = res.None
	Applied            = res.Applied
	Unchanged          = res.Unchanged
	Failed             = res.Failed
	Refused            = res.Refused
	Skipped            = res.Skipped
	SecretUnchecked    = res.SecretUnchecked
	SecretUnchanged    = res.SecretUnchanged
	SecretRotated      = res.SecretRotated
	SecretNew          = res.SecretNew
	Create             = res.Create
	Update             = res.Update
	Delete             = res.Delete
	Keep               = res.Keep
	CodeDelete         = res.CodeDelete
	CodeUndone         = res.CodeUndone
	CodeRegenerated    = res.CodeRegenerated
	CodeRestart        = res.CodeRestart
	CodeImage          = res.CodeImage
	CodeHook           = res.CodeHook
	CodeOrphaned       = res.CodeOrphaned
	CodeChangedOutside = res.CodeChangedOutside
	CodeMissingSecret  = res.CodeMissingSecret
	CodeStale          = res.CodeStale
	CodeRefused        = res.CodeRefused
	CodeSkipped        = res.CodeSkipped
)

var newPlan, newRelease = res.New, res.NewRelease
