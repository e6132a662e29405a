# Runs ssh until this script's input ends, which it does however Surefoot ends.
log=$SUREFOOT_SSH_FOLDER/log
# ssh lets go of its output once it has logged in and listens on its socket, or has given up.
ssh "$@" </dev/null 2>"$log" | {
    while read -r _; do :; done
    printf '\000%ssettled:\000' "$SUREFOOT_SSH_MARK" >"$log"
} &
read -r _
trap '' TERM
kill 0
rm -rf -- "$SUREFOOT_SSH_FOLDER"
wait
