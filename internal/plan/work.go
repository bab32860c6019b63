package plan

type work struct{}
