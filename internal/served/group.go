package served

// Group is one of a groups file's.
type Group struct {
	Name   string `json:"name"`
	Parent string `json:"parent" doc:"The group whose members it looks at. That of every entity is called all."`
}
