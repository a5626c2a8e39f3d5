#!/bin/sh
# Takes Joiner's cordons, taints and finalizers off all nodes, puts surging pods back, removes its NodeClaims, and leaves everyone else's.
# Stop the steward first, or it puts them back. It needs only kubectl, and can be run again.
# shellcheck disable=SC2086 # The lists of names are split on purpose.
set -euf

rows=$(kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name} owner={.metadata.annotations.joiner\.sh/hold-owner} {.spec.taints[*].key} {.metadata.finalizers[*]} {"\n"}{end}')
cordoned='' reserved='' emptying='' tainted='' held='' finalized=''
IFS='
'
for row in $rows; do
	node=${row%% *}
	case $row in
	*" owner=admission "*"joiner.sh/reserved "*) held="$held $node" ;;
	*" owner=admission "*) cordoned="$cordoned $node" held="$held $node" ;;
	*" owner=retirement "*"karpenter.sh/disrupted "*) tainted="$tainted $node" held="$held $node" ;;
	*" owner=retirement "*) held="$held $node" ;;
	esac
	case $row in *" joiner.sh/reserved "*) reserved="$reserved $node" ;; esac
	case $row in *" joiner.sh/emptying "*) emptying="$emptying $node" ;; esac
	case $row in *" joiner.sh/termination "*) finalized="$finalized $node" ;; esac
done
IFS=' '

[ -z "$cordoned" ] || kubectl uncordon $cordoned
[ -z "$reserved" ] || kubectl taint nodes $reserved joiner.sh/reserved-
[ -z "$emptying" ] || kubectl taint nodes $emptying joiner.sh/emptying-
[ -z "$tainted" ] || kubectl taint nodes $tainted karpenter.sh/disrupted-
[ -z "$held" ] || kubectl annotate nodes $held joiner.sh/hold-owner- joiner.sh/hold-deadline-
# shellcheck disable=SC2016 # The dollar is the patch's own.
[ -z "$finalized" ] || kubectl patch nodes $finalized -p '{"metadata":{"$deleteFromPrimitiveList/finalizers":["joiner.sh/termination"]}}'

# A ReplicaSet adopts a surging pod again once that has its label back.
surging=$(kubectl get pods --all-namespaces --selector joiner.sh/surging \
	-o jsonpath='{range .items[*]}{.metadata.namespace} {.metadata.name} {.metadata.labels.joiner\.sh/surging} {end}')
set -- $surging
while [ $# -ge 3 ]; do
	kubectl patch pod --namespace "$1" "$2" --type merge -p '{"metadata":{"labels":{"pod-template-hash":"'"$3"'","joiner.sh/surging":null},
		"annotations":{"joiner.sh/surge-deadline":null,"joiner.sh/surge-min-ready":null}}}'
	shift 3
done

# The finalizers go first, as a delete that waits on one would retire the node once Joiner is back.
if ! claims=$(kubectl get --raw /apis/karpenter.sh/v1/nodeclaims?limit=1 2>&1); then
	case $claims in *NotFound*) exit 0 ;; esac # there is no such CRD
	echo "$claims" >&2
	exit 1
fi
claims=$(kubectl get nodeclaims.karpenter.sh --selector joiner.sh/instance-id -o jsonpath='{.items[*].metadata.name}')
[ -z "$claims" ] || kubectl patch nodeclaims.karpenter.sh $claims --type merge -p '{"metadata":{"finalizers":null}}'
[ -z "$claims" ] || kubectl delete nodeclaims.karpenter.sh $claims --ignore-not-found --wait=false
