//! `pawl.toml`, agent files, the env file and `pawl.lock`. Nothing that they name is opened, started or called.

use std::collections::BTreeMap;
use std::path::Path;

use pawl_agent::{Agent, Environment};
use pawl_config::{Config, ConfigError, Document, Lock};
use pawl_core::Json;

use crate::saved::{folder, read_alike, save};
use crate::{Target, seeds};

pub(super) const CONFIG: Target = Target {
    name: "config",
    run: config,
    seeds: || {
        seeds(&[
            "mode = 'propose'\nepoch = 2\nproposal_ttl = '1h'\n[vars]\nn = 2\n[limits]\ndepth_max = 9\n[files]\nroot = 'w'\n",
            "[tools.a]\ntier = 'reversible'\nask = '{{args.n}}?'\nkey = 'args.k'\nsecret = ['s']\nrepeat = 'never'\n\
             before = { call = 'b' }\nundo = [{ call = 'a', args = 'before' }]\n",
            "[[rules]]\ntools = ['a*']\nwhen = 'true'\nthen = 'propose'\napprovals = 2\n\
             [[budgets]]\ntools = ['a']\nsum = 'args.n'\nmax = 2.5\nper = 'run'\n",
            "[principals.a]\ntoken = '${PAWL_FUZZ_A:-x}$${y}'\nrole = 'agent'\ntools = ['a']\n\
             [[notify]]\non = ['proposed']\ncommand = ['x', '{{action.id}}']\n",
        ])
    },
};

pub(super) const AGENT: Target = Target {
    name: "agent",
    run: agent,
    seeds: || {
        seeds(&[
            "id = 'a'\ntools = ['f*']\nordered = true\nnext = 'b.toml'\n[[gather]]\nas = 'x'\ncall = 'f'\nargs = '{}'\n\
             schema = { type = 'object' }\n[[gather]]\nas = 'y'\nwhen = 'true'\nvalue = 'x'\n[reason]\nrules = 'y'\n",
            "id = 'b'\ntools = ['f']\nmax_proposals = 2\n[[label]]\narg = 'n'\ncall = 'f'\nname = 'result'\n\
             [reason]\nrules = '[]'\n[schedule]\ncron = '0 8 * * *'\n",
        ])
    },
};

pub(super) const ENV: Target = Target {
    name: "env",
    run: env,
    seeds: || seeds(&["# note\nexport PAWL_FUZZ_A = x y # note\nB='a\n#b'\nC=\"\\n\\\"\\$\\d\" # note\nd.e-f=\n"]),
};

pub(super) const LOCK: Target = Target {
    name: "lock",
    run: lock,
    seeds: || {
        seeds(&[r#"{"version": 1, "tools": {"p_a": {"name": "a", "description": "\u00e9\n",
            "inputSchema": {"maximum": 1.0e300, "enum": [[], {}, null]}}, "b": {"name": "b"}}}"#])
    },
};

fn config(bytes: &[u8]) -> bool {
    let read = |path: &Path| {
        let document = Document::read(path)?;
        if document.root().get("env_file").is_some() {
            return Err(ConfigError::new(path, "It would have another file read."));
        }
        let config = Config::parse(path, document.text().to_owned(), BTreeMap::new())?;
        let (policy, principals) = (config.policy(), config.principals()?);
        assert!(policy.limits.depth_max <= pawl_core::limits::DEPTH_CEILING);
        assert!(principals.iter().all(|it| !it.token.is_empty() || it.subject.is_some() || it.slack.is_some()));
        let tokens: Vec<_> = principals.into_iter().map(|principal| principal.token).collect();
        Ok((serde_json::to_string(&policy.tools).unwrap(), policy.rules.len(), config.vars().canonical(), tokens))
    };
    read_alike("pawl.toml", bytes, read).is_ok()
}

fn agent(bytes: &[u8]) -> bool {
    let environment = Environment { vars: &Json::Null, variable: &|_| None, roles: None };
    let read = |path: &Path| {
        let agent = Agent::read(path, &environment)?;
        // The id becomes part of a key in the store, whose parts are divided by `/`.
        assert!(!agent.id.is_empty() && !agent.id.contains('/'));
        let mut names: Vec<_> = agent.gather.iter().map(|gather| &gather.name).collect();
        names.sort();
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "{names:?}");
        // A run is bound to this digest, so it has to survive a checkout on Windows.
        Ok(agent.source)
    };
    read_alike("agent.toml", bytes, read).is_ok()
}

fn env(bytes: &[u8]) -> bool {
    let read = |name: &str| {
        let config = Config::parse(&folder().join("pawl.toml"), "env_file = 'env'".into(), BTreeMap::new())?;
        Ok::<_, ConfigError>(config.variable(name))
    };
    let found = read_alike("env", bytes, |_| read("PAWL_FUZZ_A"));
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else { return false };

    // No line reaches into a later one, and no error quotes a value.
    save("env", format!("{text}\nPAWL_FUZZ_B=hunter2").as_bytes());
    match read("PAWL_FUZZ_B") {
        Ok(last) => assert!(found.is_err() || last.as_deref() == Some("hunter2"), "{last:?}"),
        Err(error) => assert!(found.is_err() && !error.to_string().contains("hunter2"), "{error}"),
    }
    // Any text can be a value.
    let quoted = text.replace('\\', r"\\").replace('"', "\\\"").replace('\r', r"\r");
    save("env", format!("PAWL_FUZZ_A=\"{quoted}\"").as_bytes());
    assert_eq!(read("PAWL_FUZZ_A").unwrap().as_deref(), Some(text));
    found.is_ok()
}

fn lock(bytes: &[u8]) -> bool {
    let digests = |lock: Lock| Vec::from_iter(lock.tools.into_iter().map(|(name, pin)| (name, pin.digest())));
    let Ok(pins) = read_alike("pawl.lock", bytes, |path| Lock::read(path).map(|lock| digests(lock.unwrap()))) else {
        return false;
    };
    // `pawl pin` writes back the pins that it does not touch, and they must stay as they were.
    let path = save("pawl.lock", bytes);
    Lock::read(&path).unwrap().unwrap().write(&path).unwrap();
    assert_eq!(digests(Lock::read(&path).unwrap().unwrap()), pins);
    true
}
