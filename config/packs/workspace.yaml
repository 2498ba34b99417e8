# For a coding agent's own shell and file tools, which `countersign hook` submits. docs/guides/coding-agents.md explains it.
name: workspace
servers: [workspace]

tools:
  # A command's text does not say what it will do, so an earlier run never answers it.
  - match: {}
    kind: once
    window: none
    reversible: false
    mask_tokens: [command, url]
    why_ask: "{{ context.why or 'The caller did not say how far it reaches.' }}"
  - match: { if: context.reach == 'read' }
    kind: read
  - match: { if: context.reach == 'workspace' and context.snapshot == True }
    kind: idempotent
    reversible: true

  - match: { tool: shell }
    summary: '{{ args.command }}'
  - match: { tool: read }
    summary: Read {{ args.path }}
  - match: { tool: write }
    summary: Write {{ args.path }}
  - match: { tool: edit }
    summary: Edit {{ args.path }}
  - match: { tool: edit, if: args.new_string != None }
    diff: { before: args.old_string, after: args.new_string, within: None }
  - match: { tool: fetch }
    summary: Fetch {{ args.url }}

hook:
  rebuilt: >-
    node_modules bower_components .pnpm-store .yarn dist build out target obj vendor coverage htmlcov .venv venv .tox .nox
    __pycache__ *.egg-info .*_cache .cache .next .nuxt .output .svelte-kit .turbo .parcel-cache .vite .angular .gradle
    .dart_tool .build _build deps Pods DerivedData cmake-build-* zig-out .zig-cache *.log *.o *.pyc
  scratch: ~/.claude/plans ~/.claude/projects/*/memory ~/.gemini/tmp
  system: /usr /bin /sbin /lib /lib64 /etc /opt /proc /sys /nix /System /Library /Applications /private/etc

  outside_names: >-
    ^(?!(test|spec|check|lint|build|validate|verify|gen|generate)[-_:.])(?!.*[-_:.](test|spec|dry|dry-run|check|status|notes|generate|build|make|new|list)([-_:.]|$))((.*[-_:.])?((re|un)?deploy|(un)?publish|release|rollout|rollback|promote|provision|teardown|destroy|upload|ship|push|migrate|seed)([-_:.].*)?|db[-_:](drop|reset|setup|wipe|purge|create|prepare|truncate.*|schema:load)|migration:(run|revert)|schema:(drop|sync)|(send|notify|backfill|refund)[-_:].*)$
  unknown:
    subcommand: ^(.*:|(sql|db)-)?(reboot|delete|purge|drop|flush|truncate|terminate|revoke|cancel|refund|charge|send|post|notify|invite|submit|apply|restart|scale|trigger|invoke|pull-request)$
    argument: ^--broadcast$|^(--?[\w-]+=)?(ldaps?|s3|gs|abfss?|docker|oci|ssh|sftp|smtps?|amqps?|rediss?|postgres(ql)?|mysql|mongodb(\+srv)?)://(?!([^/@]*@)?(localhost|127\.0\.0\.1))
    wraps: ssh scp rsync git kubectl helm terraform aws gcloud az gh docker curl psql mysql npm sh bash
  code:
    outside: >-
      \b(requests|httpx|axios|got|ky|http|HTTP|Faraday)\.(post|put|patch|delete)\w*|\.(post|put|patch|delete)(?=\(\s*f?["'`]https?:)|method["']?\s*[:=]\s*["'](POST|PUT|PATCH|DELETE|post|put|patch|delete)|\.request\(\s*["'](POST|PUT|PATCH|DELETE)|\b(httpx\.(Async)?Client|requests\.Session|ClientSession)(?=[^]*\.(post|put|patch|delete)\()|\b(google\.cloud|azure\.\w+|firebase_admin)(?=[^]*\.(delete|upload|create|publish))|urlopen\([^)]*data=|\bboto3(?=[^]*\.(delete|put|create|terminate|stop|update|send|upload|invoke|publish))|\b(smtplib|paramiko|nodemailer|twilio)\b|\bstripe\.\w+\.(create|delete|modify)|\.objects\.[^;\n]*\.(delete|update)\(|\.(deleteMany|dropDatabase|delete_many|flushall|flushdb|destroy_all|delete_all)\b|\b(psycopg2?|pymysql|asyncpg|mysql2|pg)\b(?=[^]*\b(DROP|DELETE|UPDATE|INSERT|TRUNCATE|ALTER|drop|delete|update|insert|truncate|alter)\s)
    changes: >-
      \b(rm|rmSync|rmtree|rm_rf|rm_r|rmdir\w*|remove\w*|unlink\w*|delete|rename\w*|move|copy\w*|cpSync|truncate\w*|write\w*|append\w*|dump|save|to_csv|file_put_contents)\b|os\.replace|open\w*\s*\([^)]*["'][wa>]|>>?\s*["']
    starts: \b(?:system|popen|Popen|run|call|check_call|check_output|exec|execSync|execFileSync|spawn|spawnSync|shell_exec)
  sql_listings: ^\s*(\\(d[a-zA-Z]*|l|list|x|z|conninfo|timing|pset|echo|sf)\+?|\.(tables|schema|fullschema|headers?|mode|indexes|indices|databases|dump|width))(\s[^\\;|`\n]*)?;?\s*$

  client_tools:
    ? >-
      Glob Grep LS LSP WebSearch ToolSearch Task Agent TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop TodoWrite ReportFindings
      ScheduleWakeup message_user list_agent_models
      BashOutput KillShell AskUserQuestion EnterPlanMode ExitPlanMode Skill SendMessage ListAgents StructuredOutput CronList
      ListMcpResourcesTool ReadMcpResourceTool update_plan view_image web_search request_user_input *_agent *_agents
      *_goal send_input list_mcp_* read_mcp_* tool_search glob grep_search search_file_content list_directory
      read_many_files google_web_search write_todos ask_user activate_skill *_plan_mode get_internal_docs update_topic
      list_background_processes read_background_output tracker_* complete_task
    : read
    RemoteTrigger PowerShell: outside
    # A server that does not go through the gateway tells us nothing but its tool's name.
    mcp_*_delete* mcp_*_create* mcp_*_update* mcp_*_remove* mcp_*_and_*: outside
    mcp_*_get[_A-Z-]* mcp_*_list[_A-Z-]* mcp_*_search* mcp_*_read[_A-Z-]* mcp_*_describe*: read
    mcp_*: outside

  # A program that is not here may change the workspace, and runs after a snapshot.
  programs:
    # The shell's own commands, and programs that only read.
    ? >-
      cd pushd popd dirs export local declare typeset readonly unset set shift read mapfile readarray exit return break
      continue true false : test [ wait sleep jobs umask ulimit shopt hash alias unalias getopts let disown clear
    : { reach: read, prints: nothing }
    echo printf: { reach: read, prints: arguments }
    cat head tail tac: { reach: read, values: -c, prints: input }
    ? >-
      less more wc nl rev fold fmt column paste join comm cmp diff colordiff sdiff od hexdump strings file stat
      du df free uptime ps pgrep pidof pstree top htop lsof ss netstat vmstat iostat lscpu lsblk nproc uname arch sw_vers
      printenv locale groups who w last type whereis man tldr help history md5 md5sum sha*sum cksum jq bat batcat
      zcat zgrep bzcat xzcat zipinfo readelf objdump nm ldd otool dig nslookup host ping traceroute whois getent getconf bc
      expr cal tput tty yes cloc tokei scc shellcheck pg_isready nvidia-smi pbpaste expand unexpand lsb_release dmesg
    : read
    cut tr: { reach: read, prints: edited_input }
    basename which whoami id seq uuidgen: { reach: read, prints: name }
    date: { reach: read, values: -d -r -f, prints: name, when: [{ has: -s --set, reach: machine }] }
    hostname: { reach: machine, when: [{ operands_max: 0, reach: read, prints: name }] }
    dirname realpath readlink: { reach: read, prints: folder }
    pwd: { reach: read, prints: cwd }
    mktemp: { reach: workspace, only_named: true, prints: temporary }
    ls eza exa: { reach: read, prints: paths }
    tree base64 iconv: { reach: read, writes_to: -o --output }
    sort shuf: { reach: read, writes_to: -o --output, values: -k -t, prints: input }
    uniq xxd: { reach: read, values: -f -s -w -l -c -g, writes: rest, prints: input }
    grep egrep fgrep:
      reach: read
      values: -A -B -C -m -f
      prints: paths
      when:
        - { has: --include --exclude-dir }
        - { has: -r -R --recursive, searches: true }
    rg ag ack:
      reach: read
      values: -A -B -C -m -g -t -T --glob --type
      prints: paths
      when:
        - { has: --pre, reach: workspace }
        - { has: -u --no-ignore* --unrestricted, searches: true }
        - { matches: '(^| )(/|\.\.)', searches: true }
    fd fdfind:
      reach: read
      prints: paths
      when: [{ has: -x -X --exec --exec-batch, reach: workspace }]
    find gfind: { reach: read, long_options: true, runs: find }
    journalctl: { reach: read, when: [{ has: --vacuum* --rotate, reach: machine }] }
    ip ifconfig route:
      { reach: read, when: [{ word: add del delete set flush up down change replace, reach: machine }] }

    # Files.
    rm rmdir unlink trash trash-put rimraf del-cli: { only_named: true, removes: all }
    shred truncate: { only_named: true, values: -s -n -r --size, writes: all }
    tee sponge:
      {
        only_named: true,
        writes: all,
        prints: input,
        when: [{ has: -a --append, writes: first, creates: all }],
      }
    mkdir touch mkfifo: { only_named: true, values: -m -d -t -r, creates: all }
    chmod chown chgrp: { only_named: true, creates: rest }
    cp install ditto:
      { only_named: true, values: -t -m -o -g --target-directory, copies: true, searches: true }
    ln: { only_named: true, values: -t, copies: true, links: true }
    mv: { only_named: true, values: -t --target-directory, copies: true, removes: all }
    dd: { only_named: true, writes_to: of= }
    rsync:
      only_named: true
      values: -e --exclude --include --filter --exclude-from --files-from
      copies: true
      searches: true
      when:
        - { has: -n --dry-run, reach: read }
        - { matches: '(^| )[\w.@\uFDD0-]+:', reach: outside }
        - { has: --remove-source-files, removes: all }
    sed gsed:
      reach: read
      prints: edited_input
      values: -e -f --expression --file
      when:
        - { has: -i --in-place, matches: '(^| )(-[a-zA-Z]*[ef]|--expression|--file)[ =]', writes: all }
        - { has: -i --in-place, matches: '^-i  ', reach: workspace }
        - { has: -i --in-place, writes: rest }
        - { matches: '(^|[ ;/\d$])[wW] +(/|\.\.|~)(?!dev/)', reach: machine }
        - { matches: '(^|[ ;/\d$])[wW] +\S|/[gi]*e( |$)', reach: workspace }
    awk gawk mawk:
      reach: read
      prints: edited_input
      values: -F -v -f -i
      when:
        - { has: -i -f, reach: workspace }
        - { matches: 'system *\(|print[^;}]*[>|] *["$a-z(]|\| *getline', reach: workspace, runs: code }
    yq: { reach: read, when: [{ has: -i --inplace, writes: rest }] }
    tar bsdtar:
      values: -f --file --exclude
      chdir: -C --directory
      when:
        - { matches: '^(-?[a-zA-Z]*t[a-zA-Z]*|--list)( |$)', reach: read }
        - { has: --remove-files, removes: all }
        - { has: -c --create, only_named: true, writes_to: -f --file, searches: true }
        - { matches: '^[a-z]*c[a-z]* ', searches: true }
    zip: { only_named: true, writes: first, searches: true, when: [{ has: -m, removes: rest }] }
    unzip:
      {
        chdir: -d,
        only_named: true,
        creates: first,
        when: [{ has: -l -p -t -Z, reach: read }, { reach: workspace, only_named: false }],
      }
    gzip gunzip bzip2 bunzip2 xz unxz zstd:
      only_named: true
      removes: all
      when: [{ has: -c -l -t --stdout, reach: read }]
    patch: { chdir: -d --directory, values: -i -p }

    # Programs that run another.
    env: { reach: read, runs: command, values: -u --unset, chdir: -C --chdir, text: -S }
    command: { reach: read, runs: command, when: [{ has: -v -V, reach: read, prints: name }] }
    builtin exec nohup time nice ionice stdbuf setsid caffeinate chronic unbuffer noglob busybox:
      { reach: read, runs: command, values: -n -f -o -e -c }
    timeout gtimeout taskset: { reach: read, runs: command, skip: 1, values: -s -k --signal --kill-after }
    flock: { runs: command, skip: 1, values: -w, text: -c }
    sudo doas: { reach: read, runs: command, values: -u -g -h -p --user, chdir: -D, privileged: true }
    su: machine
    xargs parallel: { reach: read, runs: xargs, values: -I -J -n -P -L -d -s -a -j -E }
    eval watch: { reach: read, runs: text, values: -n --interval }
    trap: { reach: read, runs: later, when: [{ matches: '^- ', reach: read }] }
    concurrently hyperfine: { runs: text, values: -n -c -w -r --names --warmup --runs }
    sh bash zsh dash ksh: { reach: read, runs: shell, values: -o -O --rcfile }
    source .: { reach: read, runs: source }
    npx pnpx bunx uvx cross-env dotenv xvfb-run strace ltrace valgrind nyc c8 shx corepack:
      &wrapper {
        runs: command,
        only_named: true,
        values: -p -e -o --package --from --with --python,
        text: -c --call,
      }
    direnv pyenv rbenv nodenv fnm mise asdf:
      sub:
        init env hook activate export: { prints: nothing }
        exec x: *wrapper
    ssh-agent: { prints: nothing }
    op doppler infisical aws-vault:
      reach: outside
      sub:
        run: { reach: read, runs: command, values: --env-file -p -c --project --config --env }
        exec: { reach: read, runs: command, skip: 1 }

    # Languages and their build tools.
    python python[23] python3.* pypy*: { runs: code, text: -c, module: -m, values: -W -X }
    node nodejs tsx ts-node:
      runs: code
      text: -e -p --eval --print
      module: --run
      values: -r --require --import --loader
      when: [{ has: --check -c -v, reach: read }]
    ruby perl:
      runs: code
      text: -e -E
      values: -I -r -M
      when: [{ has: -i, writes: all }]
    php: { runs: code, text: -r, module: --module }
    deno: { sub: { publish deploy: outside, eval: { runs: code }, task: { runs: package_script } } }
    make gmake just task: { runs: make, chdir: -C --directory, file: -f --file, values: -I -o }
    npm pnpm yarn bun:
      runs: package_script
      chdir: --prefix -C --dir --cwd
      values: -w --workspace --filter -F --registry --loglevel --userconfig --tag --otp
      when: [{ has: -v, operands_max: 0, reach: read }]
      sub:
        ls list ll view info show outdated why explain search whoami root prefix bin ping help fund doctor: read
        audit: { reach: read, when: [{ word: fix, reach: workspace }] }
        run run-script: { runs: package_script }
        test t start stop restart: { runs: package_script, skip: 0 }
        exec x dlx: *wrapper
        workspace: { runs: command, skip: 1 }
        publish: { reach: outside, when: [{ has: --dry-run, reach: workspace }] }
        unpublish deprecate undeprecate star unstar login logout adduser: outside
        dist-tag dist-tags tag owner access team token org hook profile npm:
          { reach: outside, when: [{ word: ls list get info whoami audit, reach: read }] }
        config c: { reach: machine, when: [{ word: get list ls, reach: read }] }
        set global link: machine
        install i ci add update up upgrade uninstall remove rm un dedupe prune rebuild init create pack version pkg cache:
          { when: [{ has: -g --global --location=global, reach: machine }] }
    npm-run-all run-s run-p turbo nx lerna:
      { runs: package_script, when: [{ word: 'deploy* publish* release* *:deploy', reach: outside }] }
    pip pip[23] pip3.*:
      sub:
        list show freeze check index: read
        install uninstall:
          { only_named: true, when: [{ has: --user --break-system-packages, reach: machine }] }
    uv poetry pipenv pdm hatch rye flit conda mamba micromamba pixi:
      chdir: --directory -C
      sub:
        run:
          {
            runs: command,
            values: -n -p --name --with --python --extra --group --package --env-file --project,
          }
        publish upload: { reach: outside, when: [{ has: --dry-run, reach: workspace }] }
        self: machine
        tool: { sub: { run: *wrapper, install uninstall: machine } }
        env: { when: [{ word: remove, reach: machine }] }
    pipx: { reach: machine, sub: { run: *wrapper, list: read } }
    twine: { sub: { upload register: outside } }
    cargo:
      chdir: -C
      when: [{ word: publish yank, reach: outside }]
      sub:
        publish yank owner login release:
          { reach: outside, when: [{ has: --dry-run --list, reach: workspace }] }
        install uninstall: { reach: machine, when: [{ has: --list, reach: read }] }
        sqlx: { when: [{ word: run revert drop reset, reach: outside }] }
    go:
      {
        long_options: true,
        chdir: -C,
        sub: { version doc list: read, env: { reach: read, when: [{ has: -w -u, reach: machine }] } },
      }
    gem: { sub: { push yank owner: outside, uninstall: machine } }
    bundle: { sub: { exec: *wrapper } }
    mvn mvnw gradle gradlew sbt mix lein:
      when:
        - { word: '*ToMavenLocal' }
        - word: deploy *:deploy release:* publish* *:publish* upload* jib hex.publish ecto.* flyway* liquibase:*
          reach: outside
    dotnet: { when: [{ matches: '^(nuget (push|delete)|ef database (update|drop))', reach: outside }] }
    bazel bazelisk:
      { when: [{ matches: '^run .*[:./_](deploy|apply|push|publish|delete)( |$)', reach: outside }] }
    # Their operands are paths and test names, whatever those say.
    ? >-
      jest vitest mocha ava playwright cypress pytest unittest tox nox rspec phpunit eslint prettier biome tsc ruff black
      mypy pyright flake8 pylint cmake ctest ninja meson swift xcodebuild gcc g++ cc clang clang++ rustc javac
    : { writes_to: --outDir --output-file }

    git:
      options_first: true
      chdir: -C --git-dir --work-tree $GIT_DIR $GIT_WORK_TREE
      values: -c --namespace --config-env
      runs: git_alias
      sub:
        ? >-
          log show blame annotate shortlog describe rev-list show-ref show-branch for-each-ref cat-file ls-tree
          ls-remote merge-base name-rev cherry range-diff diff-tree diff-index diff-files whatchanged count-objects
          check-* verify-* var version help
        : { reach: read, writes_to: --output }
        status diff ls-files grep: { reach: read, writes_to: --output, prints: paths }
        rev-parse: { reach: read, prints: name, when: [{ has: --show-toplevel, prints: root }] }
        branch tag:
          when:
            - {
                has: -d -D -m -M -c -C -f -u --delete --move --copy --force --set-upstream-to --unset-upstream,
              }
            - { has: -l --list --contains --merged --no-merged --points-at, reach: read }
            - { operands_max: 0, reach: read, prints: name }
        remote: { when: [{ operands_max: 0, reach: read }], sub: { show get-url: read } }
        reflog: { reach: read, sub: { expire delete drop: workspace } }
        stash: { sub: { list show: read } }
        config:
          when:
            - {
                has: --unset* --remove-section --rename-section -e --edit,
                matches: --global|--system,
                reach: machine,
              }
            - { has: --unset* --remove-section --rename-section -e --edit }
            - { has: -l --list --get*, reach: read }
            - { word: get list, reach: read }
            - { operands_max: 1, reach: read }
            - { has: --global --system, reach: machine }
        worktree:
          sub:
            list: read
            add: { values: -b -B, creates: first }
            remove move: { removes: first }
        submodule: { sub: { status summary: read, foreach: { runs: text } } }
        clone:
          {
            only_named: true,
            values: -b -o -c --branch --depth --filter,
            when: [{ operands_max: 1, only_named: false }],
            creates: rest,
          }
        init: { values: -b, creates: first }
        clean: { values: -e, discards: untracked, when: [{ has: -n --dry-run, reach: read }] }
        rm mv: { when: [{ has: --cached }, { removes: all }] }
        reset: { when: [{ has: --hard --merge, discards: changes }] }
        checkout restore switch read-tree checkout-index: { when: [{ has: -b -c }, { discards: changes }] }
        rebase: { runs: command, skip: 9, text: -x --exec }
        bisect: { sub: { run: { runs: command } } }
        # These only read the files that they name.
        add commit apply am: { values: -m -F --message }
        archive format-patch bundle: { writes_to: -o --output }
        fetch pull merge cherry-pick revert gc update-ref update-index notes: workspace
        push:
          reach: outside
          values: -o --push-option --repo
          runs: git_push
          when: [{ has: -n --dry-run, reach: read }]
        send-email send-pack imap-send http-push review: outside
        lfs subtree svn p4 flow annex town:
          { when: [{ word: push dcommit submit publish ship propose lock unlock sync, reach: outside }] }
    hg svn jj sl gt:
      when: [{ word: push submit, reach: outside }, { matches: '^(commit|ci) ', reach: outside }]

    hub: { when: [{ word: push merge pull-request create delete fork release api, reach: outside }] }

    # The gate itself. An agent may look, and a person does the rest.
    countersign:
      reach: machine
      sub:
        list show status version help validate-config policy budgets config-schema: read
        undo: { when: [{ has: --dry-run, reach: read }] }
    claude codex gemini:
      {
        when:
          [
            { word: config mcp plugin hooks features extensions, reach: machine },
            { has: --dangerously* --yolo --bare --settings, reach: machine },
          ],
      }

    # This machine.
    kill: { only_named: true, when: [{ matches: ' -1$', reach: machine }] }
    ? >-
      pkill killall shutdown reboot halt poweroff mkfs* fdisk parted wipefs diskutil umount swapoff useradd userdel usermod
      groupadd passwd chsh iptables nft ufw pfctl at visudo ssh-add security tmutil osascript lvremove zpool
    : machine
    ssh-keygen:
      { reach: machine, when: [{ has: -l -F -y, reach: read }, { has: -f, reach: workspace, writes_to: -f }] }
    mount sysctl: { reach: machine, when: [{ operands_max: 0, reach: read }, { has: -n, reach: read }] }
    crontab: { reach: machine, when: [{ has: -l, reach: read }] }
    apt apt-get dnf yum apk zypper brew port snap flatpak systemctl service launchctl defaults pm2 supervisorctl zfs:
      reach: machine
      when:
        - word: list ls search show info status is-* list-* cat read logs outdated deps config doctor policy
          reach: read
        - { has: --prefix, operands_max: 1, reach: read }
    dpkg rpm pacman: { reach: machine, when: [{ has: -l -L -s -q -Q --list, reach: read }] }
    tmux screen: { when: [{ word: kill-* send-keys send, reach: machine }] }

    docker podman nerdctl:
      reach: outside
      options_first: true
      values: -H --host -c --context --config -l
      sub:
        ps images logs inspect version info stats top port diff history search events: read
        build pull tag create start save load:
          &build { reach: workspace, when: [{ has: --push --output=type=registry*, reach: outside }] }
        cp: { when: [{ matches: '^[\w.-]+:\S+ [^:]+$', reach: workspace, writes: last }] }
        buildx: { sub: { ls inspect version du: read, build bake: *build } }
        run exec: &container
          reach: workspace
          only_named: true
          runs: container
          skip: 1
          values: >-
            -e -v -p -w -u -l -m -h --env --env-file --volume --publish --workdir --user --name --network --net --platform
            --entrypoint --mount --label --memory --cpus --restart --add-host --gpus
          when: [{ has: --privileged -v=/:* -v=*docker.sock*, reach: machine }]
        container image volume network system context manifest service stack node secret config:
          sub: { ls list ps inspect logs df info show history services: read, build pull: *build }
        compose: &compose
          reach: outside
          options_first: true
          values: -f -p --file --project-name --profile --env-file --project-directory
          sub:
            ps logs config ls images top version port events: read
            build pull create start stop restart watch: *build
            up: { reach: workspace, when: [{ has: -V --renew-anon-volumes, reach: outside }] }
            down: { reach: workspace, when: [{ has: -v --volumes --rmi, reach: outside }] }
            run exec: *container
    docker-compose podman-compose: *compose

    # The network.
    curl:
      reach: read
      values: >-
        -X --request -H --header -d --data* -F --form -T -u --user -A -e -b -m -w -x -K -r --json --url --max-time
        --connect-timeout --retry
      writes_to: -o --output -D --dump-header -c --cookie-jar --output-dir
      when:
        - { has: '-X=[!GHOgho]* --request=[!GHOgho]* -Q --quote', reach: outside }
        - { has: -G --get }
        - { has: -d --data* -F --form* -T --upload-file --json -K --config, reach: outside }
        - { has: -O --remote-name*, reach: workspace }
    wget:
      values: --method --header
      writes_to: -O --output-document -o -P --directory-prefix
      when: [{ has: '--post-* --body-* --method=[!GHgh]*', reach: outside }]
    http https xh:
      reach: read
      writes_to: -o --output
      when:
        - { word: GET HEAD get }
        - { word: POST PUT PATCH DELETE post put patch delete, reach: outside }
        - { matches: ' [\w.\[\]-]+(:?=(?!=)|@)|--raw', reach: outside }
    pwsh powershell: { when: [{ matches: '-Method +(P[OUAoua]|D[Ee])', reach: outside }] }
    nc ncat netcat: { reach: outside, when: [{ has: -z, reach: read }] }
    ssh: { reach: outside, when: [{ has: -V -G, operands_max: 1, reach: read }] }
    ? >-
      scp sftp ftp lftp mosh telnet socat ssh-copy-id mail mailx sendmail mutt msmtp swaks ngrok cloudflared grpcurl
      mosquitto_pub kcat kafka-console-producer* ansible fab cap kamal dokku semantic-release release-it np gh-pages surge
      certbot nsupdate salt salt-call knife pssh pdsh fastlane dropdb createdb dropuser createuser pg_restore mongorestore mongoimport mysqlimport pgbench
    : outside
    ansible-playbook: { reach: outside, when: [{ has: --check -C --syntax-check --list-*, reach: read }] }
    goreleaser:
      {
        reach: outside,
        when: [{ has: --snapshot, reach: workspace }, { word: check build init, reach: workspace }],
      }

    gh glab tea:
      reach: outside
      values: -R --repo
      sub:
        status search version help: read
        api:
          reach: read
          values: -X --method -f -F --field --raw-field -H --header -q --jq --input
          when:
            - { has: '-X=[!Gg]* --method=[!Gg]*', reach: outside }
            - { has: -X --method }
            - { word: graphql, matches: 'mutation|=@|query=\uFDD0|--input', reach: outside }
            - { word: graphql }
            - { has: -f -F --field --raw-field --input, reach: outside }
        '*':
          sub:
            list ls view status diff checks watch get trace: read
            checkout clone download: workspace

    # Clusters and clouds: what is listed is safe, and the rest asks.
    kubectl oc k:
      reach: outside
      values: -n --namespace --context --kubeconfig --cluster --user -s --server -f -l -o -c
      when: [{ has: --dry-run, reach: read }]
      sub:
        get describe logs top explain version api-* cluster-info diff events wait kustomize port-forward: read
        auth: { sub: { can-i whoami: read } }
        rollout: { sub: { status history: read } }
        config: { reach: machine, sub: { view current-context get-*: read } }
    helm helmfile:
      reach: outside
      values: -n --namespace --kube-context -f -e
      when: [{ has: --dry-run, reach: read }]
      sub:
        list ls status get history show search lint version env diff verify: read
        template dependency dep package create pull: workspace
        repo: { reach: machine, sub: { list: read, add update: workspace } }
    cosign:
      reach: outside
      sub:
        verify* tree triangulate version env: read
        download generate generate-key-pair public-key save: workspace
    tilt:
      reach: outside
      sub:
        get describe logs explain api-resources doctor version: read
    k6:
      reach: workspace
      sub:
        cloud: outside
        login: machine
      when: [{ matches: '(^| )(-o|--out)[ =]?cloud\b', reach: outside }]
    terraform tofu terragrunt:
      reach: outside
      long_options: true
      chdir: -chdir
      when: [{ has: -version -help, reach: read }]
      sub:
        show output version graph providers: read
        plan validate fmt get: workspace
        init: { reach: workspace, when: [{ has: -migrate-state -force-copy, reach: outside }] }
        state workspace: { sub: { list show pull: read, select: workspace } }
        run-all: { sub: { plan validate init output: workspace } }
    aws:
      reach: outside
      values: --profile --region --output --endpoint-url --query
      when: [{ has: --dryrun --dry-run, reach: read }]
      sub:
        s3:
          when: [{ has: --dryrun, reach: read }]
          sub:
            ls presign: read
            cp sync:
              when:
                - { has: --dryrun, reach: read }
                - { matches: '^(--\S+ )*s3://\S+ (?!.*(s3://|\uFDD0))', reach: workspace, writes: last }
        '*':
          when: [{ has: --dry-run, reach: read }]
          sub:
            {
              describe* list* get* head-* lookup-* search* filter-* batch-get-* validate-* scan query tail wait help: read,
            }
    gsutil rclone s3cmd mc azcopy:
      reach: outside
      sub:
        ls* cat du stat size version tree check listremotes: read
        cp: { when: [{ matches: '^(-\w )*gs://\S+ (?!.*(://|\uFDD0))', reach: workspace, writes: last }] }
    ? >-
      gcloud az doctl hcloud oci ibmcloud linode-cli scw openstack eksctl kops argocd flux istioctl velero nomad consul vault
      etcdctl heroku fly flyctl railway render stripe twilio sentry-cli databricks snow bq hf huggingface-cli jira
      modal talosctl kind minikube k3d vagrant rabbitmqctl nats temporal
    : reach: outside
      when:
        - { matches: '^((alpha|beta) )?(run|deploy) [\w-]+ (logs )?(list|describe|read)( |$)', reach: read }
        - word: >-
            delete* destroy remove rm create update set* unset add* deploy apply put run exec ssh start stop restart scale
            reset import sync publish send call invoke trigger enable disable *:destroy *:set *:unset *:reset
          reach: outside
        - word: >-
            list list-* ls describe show get get-* read view status logs log tail info version whoami history diff ps
            print-* *:info *:list *:get
          reach: read
        - { matches: '^(apps|config|releases)( -a \S+| --app \S+)?$', reach: read }
    kafka-topics* kafka-consumer-groups* kafka-configs*:
      { reach: outside, when: [{ has: --list --describe, reach: read }] }
    ? >-
      vercel vc netlify ntl wrangler firebase firebase-tools netlify-cli supabase serverless sls sam cdk aws-cdk cdktf
      pulumi sst amplify eb eas eas-cli packer skaffold copilot
    : reach: outside
      when:
        - { has: --dry-run, reach: workspace }
        - {
            word: deploy publish delete destroy remove rm push up put set add create submit promote rollback reset,
            reach: outside,
          }
        - {
            matches: '^(dev|serve|build|init|synth|package|validate|preview|local|offline|types|gen|start|pull|emulators:\w+|env pull|migration new)( |$)',
            reach: workspace,
          }
        - { word: ls list *:list logs log tail whoami inspect status info diff output get view, reach: read }

    # Databases.
    psql pgcli:
      reach: read
      runs: postgres
      text: -c --command
      file: -f --file
      values: -h -p -U -d -v -F -P
      writes_to: -o --output
      when: [{ has: -l --list -V, reach: read }]
    mysql mariadb mycli: { reach: read, runs: mysql, text: -e --execute, values: -h -P -u -D }
    sqlite3 duckdb: { reach: read, runs: sqlite, long_options: true, text: -cmd -c, values: -separator }
    pg_dump pg_dumpall mysqldump mongodump mongoexport: { writes_to: -f --file --result-file --out }
    mysqladmin: { reach: outside, sub: { ping status version processlist: read }, values: -h -u -P }
    redis-cli valkey-cli:
      reach: outside
      values: -h -p -a -n -u --user --pass --pattern
      when: [{ has: --scan --bigkeys --stat, operands_max: 0, reach: read }]
      sub:
        ? >-
          ping info get mget keys scan ttl type exists dbsize hget hgetall hkeys llen lrange smembers scard zrange zcard xlen
          PING INFO GET MGET KEYS SCAN TTL TYPE EXISTS DBSIZE HGET HGETALL HKEYS LLEN LRANGE SMEMBERS SCARD ZRANGE ZCARD XLEN
        : read
    mongosh mongo:
      reach: outside
      when:
        - {
            matches: '(drop|delete|remove|update|insert|replace|create|rename|save|bulkWrite|And[MUDR]|Command)\w* *\(|\$out|\$merge',
          }
        - {
            has: --eval,
            matches: '\.(find\w*|count\w*|aggregate|distinct|stats|get\w+)\(|show ',
            reach: read,
          }
    clickhouse-client sqlcmd sqlplus cqlsh cockroach influx turso pscale snowsql: outside
    prisma:
      sub:
        migrate:
          {
            reach: outside,
            sub: { status diff: workspace },
            when: [{ has: --create-only, reach: workspace }],
          }
        db: { reach: outside, sub: { pull: workspace } }
    wp: { sub: { db: { reach: outside, sub: { export size tables check: workspace } } } }
    alembic flask: { when: [{ word: upgrade downgrade stamp, reach: outside }] }
    flyway liquibase dbmate goose migrate atlas sqlx diesel dbt sqitch:
      reach: outside
      when:
        [
          {
            word: info status validate version new create generate compile parse deps ls list diff prepare,
            reach: workspace,
          },
        ]
    manage.py django-admin:
      when:
        - { has: --plan --check }
        - { word: migrate flush loaddata reset_db createsuperuser dbshell, reach: outside }
      sub: { shell: { runs: code, text: -c } }
    rails rake artisan:
      sub:
        runner: { runs: code }
        db:migrate:status migrate:status db:version db:test:* db:schema:dump: workspace
        db:* migrate* deploy* release*: outside
