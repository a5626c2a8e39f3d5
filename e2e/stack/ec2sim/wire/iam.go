package wire

import (
	"cmp"
	"crypto/rand"
	"encoding/xml"
	"maps"
	"net/http"
	"slices"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

// IAM is global, and signed for us-east-1 unless its endpoint is overridden.
var iamRegions = []string{"us-east-1", cloud.Region}

var iamOperations = map[string]operation{
	"CreateInstanceProfile": iam(func(x *exchange, name string) (element, error) {
		tags := list(x.form, "Tags.member", form.tag)
		p, err := x.cloud.CreateInstanceProfile(x.now, name, x.form.text("Path"), tags)
		return profile("InstanceProfile", p), err
	}),
	"GetInstanceProfile": iam(func(x *exchange, name string) (element, error) {
		p, err := x.cloud.GetInstanceProfile(name)
		return profile("InstanceProfile", p), err
	}),
	"ListInstanceProfiles": iam(listInstanceProfiles),
	"AddRoleToInstanceProfile": iam(func(x *exchange, name string) (element, error) {
		return "", x.cloud.AddRoleToInstanceProfile(name, x.form.text("RoleName"))
	}),
	"RemoveRoleFromInstanceProfile": iam(func(x *exchange, name string) (element, error) {
		return "", x.cloud.RemoveRoleFromInstanceProfile(name, x.form.text("RoleName"))
	}),
	"DeleteInstanceProfile": iam(func(x *exchange, name string) (element, error) {
		return "", x.cloud.DeleteInstanceProfile(name)
	}),
}

func iam(perform func(x *exchange, profileName string) (element, error)) operation {
	return func(x *exchange) ([]byte, error) {
		result, err := perform(x, x.form.text("InstanceProfileName"))
		answer := group(x.call.Action+"Response", group(x.call.Action+"Result", result), group("ResponseMetadata", text("RequestId", rand.Text())))
		return []byte(xml.Header + answer), cmp.Or(x.form.err, err)
	}
}

func listInstanceProfiles(x *exchange, _ string) (element, error) {
	f := x.form
	page, err := x.cloud.ListInstanceProfiles(f.text("PathPrefix"), cloud.Query{MaxResults: f.integer("MaxItems"), NextToken: f.text("Marker")})
	var members []element
	for _, p := range page.Items {
		p.Tags = nil // IAM's listings leave tags out.
		members = append(members, profile("member", p))
	}
	return group("InstanceProfiles", members...) + boolean("IsTruncated", page.NextToken != "") + text("Marker", page.NextToken), err
}

func profile(name string, p cloud.Profile) element {
	var tags []element
	for _, key := range slices.Sorted(maps.Keys(p.Tags)) {
		tags = append(tags, group("member", text("Key", key), group("Value", escaped(p.Tags[key]))))
	}
	return group(name, text("InstanceProfileName", p.Name), text("Path", p.Path), text("Arn", p.ARN()), timestamp("CreateDate", p.Created),
		group("Roles", when(p.Role != "", group("member", text("RoleName", p.Role)))), when(len(tags) > 0, group("Tags", tags...)))
}

// queryError is the form in which IAM and STS fail.
func queryError(_ http.Header, e *cloud.Error) []byte {
	return []byte(xml.Header + group("ErrorResponse", errorElement(e), text("RequestId", rand.Text())))
}

func getCallerIdentity(*exchange, string) (element, error) {
	return text("Account", cloud.Account) + text("UserId", "ec2sim") + text("Arn", "arn:aws:iam::"+cloud.Account+":user/ec2sim"), nil
}
