package workload

import (
	"fmt"
	"math"
)

// Teams is one tainted pool for each team, and a few Deployments of each team that select their pool. It includes its pools.
func Teams(teams int) []byte {
	g := newGenerator(1, math.MaxInt)
	for team := range teams {
		g.out.Write(TeamPool(team))
		g.team(fmt.Sprintf(`"tolerations":[{"key":"team","value":"team-%[1]d"}],"nodeSelector":{"team":"team-%[1]d"},`, team))
	}
	return g.out.Bytes()
}

// Tenants is one pool that offers any value of a label, and a few Deployments of each tenant that ask for their own value. It includes its pool.
func Tenants(tenants int) []byte {
	g := newGenerator(1, math.MaxInt)
	g.out.Write(pool("shared", OnDemand, "", "        - {key: team, operator: Exists}\n"))
	for tenant := range tenants {
		g.team(fmt.Sprintf(`"nodeSelector":{"team":"team-%d"},`, tenant))
	}
	return g.out.Bytes()
}

// TeamPool returns a pool with one team's label and taint.
func TeamPool(team int) []byte {
	name := fmt.Sprintf("team-%d", team)
	return pool(name, Spot+", "+OnDemand, fmt.Sprintf("    metadata: {labels: {team: %s}}\n", name),
		fmt.Sprintf("      taints: [{key: team, value: %s, effect: NoSchedule}]\n", name))
}

// team writes the same Deployments for every team, so that ten times the teams are ten times the work.
func (g *generator) team(fields string) {
	g.deploy(6, 500, 1024, rule(fields)+zoneSpread)
	g.deploy(3, 250, 512, rule(fields)+onePerHost)
	g.deploy(10, 1000, 3000, rule(fields))
}
