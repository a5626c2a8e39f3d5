package control

import "encoding/json"

// A Policy is an IAM policy document, of Allow statements with StringEquals and StringLike conditions.
type Policy struct {
	Version   string `json:",omitempty"`
	Statement []Statement
}

// A Statement allows actions on resources. Its Condition is by operator, then by key.
type Statement struct {
	Sid              string `json:",omitempty"`
	Effect           string
	Action, Resource Strings
	Condition        map[string]map[string]Strings `json:",omitempty"`
}

// Strings is a list that JSON may give as one string.
type Strings []string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Strings) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*s = Strings{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(s))
}
