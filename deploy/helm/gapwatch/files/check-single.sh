# Runs before a single worker. Further pods, as `kubectl scale` starts them, would each read every event.
set -eu
case "$POD_NAME" in
  *-0) ;;
  *)
    echo "This release is no cluster, so it has one pod. Scale it with the chart's value replicas." >&2
    exit 2
    ;;
esac
# gapwatch refuses to run alone beside a cluster's cache.
if [ -n "$ABANDONED" ]; then
  rm -rf "$STATE_DIR/cluster-$ABANDONED"
fi
