package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
)

func TestAWSProfileLeavesTheEnvironmentAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte("[profile mine]\nregion = us-east-2\n[profile joiner]\nregion = eu-west-1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "mine",
		"AWS_REGION": "", "AWS_DEFAULT_REGION": "", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	for region, args := range map[string][]string{"us-east-2": nil, "eu-west-1": {"--aws-profile", "joiner"}} {
		var access awsAccess
		cmd := &cobra.Command{}
		access.addFlags(cmd)
		if err := cmd.ParseFlags(args); err != nil {
			t.Fatal(err)
		}
		if config, err := access.config(t.Context()); err != nil || config.Region != region || os.Getenv("AWS_PROFILE") != "mine" {
			t.Errorf("%q gave region %q and %v, with AWS_PROFILE=%s", args, config.Region, err, os.Getenv("AWS_PROFILE"))
		}
	}
}
