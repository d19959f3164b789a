#!/bin/bash
# Follows docs/operations.md at HEAD on a minimal Debian 12, boots that with no network device, and
# tries the service under its systemd. Run it as root on amd64, with Python 3.11, debootstrap and
# qemu-system-x86. The argument is a new folder for 7 GB of scratch files. pip must see the CPU
# build of torch. The guest is emulated, so it needs no KVM, and all takes about 15 minutes.
set -euo pipefail
UNIT=damwatch@north STATE=/var/lib/damwatch/north PYTHON=/opt/damwatch/bin/python

host() {
    mkdir "$1"
    local root=$1/root
    debootstrap --variant=minbase --include=systemd-sysv,udev,dbus,linux-image-cloud-amd64 \
        bookworm "$root"
    git -C "$(dirname "$0")/.." archive --prefix=srv/ HEAD | tar -x -C "$root"
    (cd "$root/srv" && python3 -m pip wheel -q -c constraints.txt --wheel-dir wheels .)
    install "$0" "$root/trial"
    unshare --pid --fork --mount-proc="$root/proc" chroot "$root" \
        env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin /trial --prepare
    mkfs.ext4 -q -d "$root" "$1/disk" 5G
    qemu-system-x86_64 -accel tcg -cpu max -smp 1 -m 4G -nic none -display none -monitor none \
        -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
        -append "root=/dev/vda rw console=ttyS1" -drive "file=$1/disk,format=raw,if=virtio" \
        -serial stdio -serial "file:$1/console" </dev/null | tee "$1/results"
    grep -q '^All is well' "$1/results"
}

# The commands in the manual's code block that holds the given words.
steps() { awk -v RS='```(sh)?' "NR % 2 == 0 && /$1/" /srv/docs/operations.md; }

# What is too slow under emulation, in a chroot.
prepare() {
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d  # apt starts no daemon
    chmod +x /usr/sbin/policy-rc.d
    echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/trial
    echo '127.0.0.1 localhost' >/etc/hosts
    cd /srv
    steps useradd | sed '/pip install torch/d; /^systemctl/d
        s/pip install \./pip install -q --upgrade --no-index --find-links wheels damwatch/' >/root/steps
    bash -ex /root/steps
    apt-get install mosquitto-clients
    mosquitto_passwd -c -b /etc/mosquitto/passwords damwatch hush
    printf 'listener 1883\npassword_file /etc/mosquitto/passwords\n' >/etc/mosquitto/conf.d/site.conf

    cd /etc/damwatch/north
    echo hush >secrets/mqtt__password
    echo http://127.0.0.1:9000/hush >secrets/notify__hook__url
    cat >config.toml <<EOF
site = { name = "North", timezone = "Europe/Zurich", state_dir = "$STATE" }
loads = { level = "reservoir", temperature = "air" }
instruments = { PL13-1 = {}, PL13-2 = {} }
mqtt = { topics = ["dam/#"], username = "damwatch" }
notify = [{ name = "hook" }, { name = "mail", url = "mailto://localhost:2525?from=a@example.org&to=b@example.org" }]
training = { schedule = "never", jobs = 2, budget = 0.1, combiners = ["linear", "mlp", "lightgbm"] }
report = { schedule = "never" }
folder = { path = "/srv/incoming" }
EOF
    mkdir /srv/incoming
    damwatch user engineer >/root/user
    echo "web.users = { $(tail -1 /root/user) }" >>config.toml
    $PYTHON - <<EOF
import time, pandas
from damwatch.demo.simulate import DAY, YEAR, simulate
dam = simulate(3, stations=2, start=int(time.time() - 3 * YEAR - DAY))
table = pandas.DataFrame(dam.channels, pandas.to_datetime(dam.times, unit="s", utc=True))
table[:-5].to_csv("/root/history.csv", index_label="time")
table[-5:].to_csv("/root/recent.csv", index_label="time")
EOF
    damwatch check
    damwatch import /root/history.csv
    damwatch train
    cat >/etc/systemd/system/trial.service <<EOF
[Unit]
After=mosquitto.service
[Service]
User=root
Environment=TERM=dumb
ExecStart=/trial --guest
StandardOutput=file:/dev/ttyS0
[Install]
WantedBy=multi-user.target
EOF
    systemctl enable trial
}

show() { systemctl show --value --property "$1" $UNIT; }
logged() { journalctl -u $UNIT -q -p "${2:-info}" --grep "$1" >/dev/null; }
restarted() { [[ $(show NRestarts) == "$1" && $(show SubState) == running ]]; }
publish() { mosquitto_pub -u damwatch -P hush -q 1 -t dam/logger -l; }
stored() { python3 -c "import sqlite3; assert (${1},) == sqlite3.connect('$STATE/damwatch.db').execute(
    'SELECT count(*) FROM readings WHERE value = $2').fetchone()"; }
page() { python3 -c "from urllib.request import *; urlopen(Request('http://127.0.0.1:8080$1',
    headers={'Authorization': 'Bearer $(grep -oP '\w{5}(-\w{5}){3}' /root/user)'}))"; }
owned() { [[ -z $(find $STATE ! -user damwatch) ]]; }
fails() { ! "$@"; }
nice_jobs() { [[ $(grep -l 'nice 19' /proc/[0-9]*/autogroup | wc -l) == $(($(wc -l <"$1") - 1)) ]]; }

# Waits for a condition, and ends the trial if it does not come.
expect() {
    local deadline=$((SECONDS + 900))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "FAILED: $1"; exit 1; }
        sleep 3
    done
    echo "ok: $1"
}

receivers() {
    python3 -u -W ignore -m smtpd -n -c DebuggingServer 127.0.0.1:2525 >>/root/mails &
    $PYTHON -u - >>/root/hooks 2>/dev/null <<EOF &
from http.server import BaseHTTPRequestHandler, HTTPServer
class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()
HTTPServer(("127.0.0.1", 9000), Hook).serve_forever()
EOF
    expect "both receivers take a test" damwatch notify-test
}

first_boot() {
    systemctl enable --now $UNIT
    damwatch import /root/recent.csv
    expect "root's import leaves all to the service's user" owned
    tail -1 /root/recent.csv |
        awk -F, '{ printf "{\"reservoir\": %s, \"air\": %s, \"PL13-2\": %s}\n", $2, $3, $5 + 20 }' | publish
    expect "an alarm reaches the secret URL, explained" grep '^/hush .*"attributions":{' /root/hooks
    expect "its mail has a chart" grep image/png /root/mails
    expect "the journal has it as a warning" logged 'alarm raised: PL13-2' warning
    expect "a user gets the page" page /instruments/PL13-2
    # A file of over 300 kB is read by a child process.
    printf 'time,air,remark\n%s,2.0625,%400000s\n' $EPOCHSECONDS x >/srv/incoming/large.csv
    expect "the watched folder is read" stored 1 2.0625

    echo 'nonsense = 1' >>config.toml
    expect "a bad file fails the reload" fails systemctl reload $UNIT
    expect "and is an alarm" grep 'old settings stay in force' /root/hooks
    sed -i "/nonsense/d; s/never/$(date -u -d '90 seconds' '+%-M %-H') * * */" config.toml
    systemctl reload $UNIT
    expect "a good file is taken" logged 'settings are reloaded'

    expect "joblib's workers start" compgen -G "/proc/$(show MainPID)/root/dev/shm/sem.loky*"
    expect "the jobs yield the processor" nice_jobs "/sys/fs/cgroup$(show ControlGroup)/cgroup.procs"
    expect "a report is mailed" logged 'mailing the report is done'
    kill -KILL "$(show MainPID)"
    expect "it comes back after kill -9" restarted 1
    expect "no shared memory is left" fails compgen -G '/dev/shm/*loky*'
    sleep 130
    expect "it outlives the watchdog's limit" restarted 1
    expect "the retraining is made up" logged 'retraining is done'
    kill -STOP "$(show MainPID)"
    expect "the watchdog ends a stopped process" restarted 2

    damwatch train PL13-1
    mkdir /backups
    steps 'damwatch backup' | bash -ex
    expect "root's training and backup leave all to the service's user" owned
    steps 'damwatch restore' | bash -ex
    expect "so does a restore" owned
    expect "the alarm is still open" bash -c 'damwatch alarms --open | grep PL13-2'

    systemctl stop $UNIT
    expect "it stops cleanly" test "$(show Result)" = success
    expect "no secret is in the journal" fails logged hush debug
    seq -f '{"time": %.0f, "air": 2.125}' $((EPOCHSECONDS - 1500)) $((EPOCHSECONDS - 1)) | publish
}

guest() {
    trap '(($? == 0)) || journalctl -u $UNIT --no-pager; systemctl --no-block poweroff' EXIT
    cd /etc/damwatch/north
    receivers
    if [[ ! -e /root/rebooted ]]; then
        first_boot
        touch /root/rebooted
        trap - EXIT
        exec systemctl --no-block reboot
    fi
    expect "it starts at boot" restarted 0
    expect "Mosquitto kept a backlog through the reboot" stored 1500 2.125
    echo "All is well."
}

case ${1:?name a new folder} in
    --prepare) prepare ;;
    --guest) guest ;;
    *) host "$(realpath "$1")" ;;
esac
