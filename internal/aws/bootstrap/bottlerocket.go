package bootstrap

import (
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"
)

// table is untyped because the user's settings are carried over whatever they are.
type table = map[string]any

func bottlerocket(n Node) ([]byte, error) {
	// This is only a default, so the user's settings are laid over it, and ours over theirs.
	merged := table{"settings": table{"kubernetes": table{"cluster-dns-ip": n.Cluster.dns()}}}
	theirs := table{}
	if err := toml.Unmarshal([]byte(n.userData()), &theirs); err != nil {
		// The parser's error quotes the user data, which may hold secrets.
		where := "that no key or table is defined twice"
		var syntax *toml.DecodeError
		if errors.As(err, &syntax) {
			line, _ := syntax.Position()
			where = fmt.Sprint("line ", line)
		}
		return nil, fmt.Errorf("the user data is not TOML, which Bottlerocket needs: check %s", where)
	}
	settings := table{"kubernetes": kubernetesTable(n)}
	if n.Class.GetRaidInstanceStore() {
		settings["bootstrap-commands"] = table{"000-instance-store": table{
			"essential": true, "mode": "always",
			"commands": [][]string{
				{"apiclient", "ephemeral-storage", "init"},
				{"apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"},
			},
		}}
	}
	for _, layer := range []table{theirs, {"settings": settings}} {
		if err := overlay(merged, layer, ""); err != nil {
			return nil, err
		}
	}
	return toml.Marshal(merged)
}

func kubernetesTable(n Node) table {
	k := n.kubelet()
	taints := table{}
	for _, taint := range k.Taints {
		earlier, _ := taints[taint.Key].([]string)
		taints[taint.Key] = append(earlier, taint.Value+":"+string(taint.Effect))
	}
	t := table{
		"cluster-name": n.Cluster.Name, "api-server": n.Cluster.Endpoint, "cluster-certificate": n.Cluster.CA,
		"max-pods": k.MaxPods, "node-taints": taints,
	}
	for name, settings := range map[string]map[string]string{
		"node-labels": labels(n.Template), "kube-reserved": k.KubeReserved, "system-reserved": k.SystemReserved,
		"eviction-hard": k.EvictionHard, "eviction-soft": k.EvictionSoft, "eviction-soft-grace-period": k.EvictionSoftGracePeriod,
	} {
		inner := table{}
		for key, value := range settings {
			inner[key] = value
		}
		if len(inner) > 0 {
			t[name] = inner
		}
	}
	for name, value := range map[string]*int32{
		"eviction-max-pod-grace-period":   k.EvictionMaxPodGracePeriod,
		"image-gc-high-threshold-percent": k.ImageGCHigh, "image-gc-low-threshold-percent": k.ImageGCLow,
	} {
		if value != nil {
			t[name] = *value
		}
	}
	if k.CPUCFSQuota != nil {
		t["cpu-cfs-quota-enforced"] = *k.CPUCFSQuota
	}
	if len(k.ClusterDNS) > 0 {
		t["cluster-dns-ip"] = k.ClusterDNS
	}
	return t
}

// overlay merges tables, and replaces other values.
func overlay(base, top table, path string) error {
	for key, value := range top {
		old, present := base[key]
		lower, lowerIsTable := old.(table)
		upper, upperIsTable := value.(table)
		switch {
		case present && lowerIsTable != upperIsTable:
			return fmt.Errorf("the user data's %s%s is not of the type that Bottlerocket expects", path, key)
		case lowerIsTable:
			if err := overlay(lower, upper, path+key+"."); err != nil {
				return err
			}
		default:
			base[key] = value
		}
	}
	return nil
}
