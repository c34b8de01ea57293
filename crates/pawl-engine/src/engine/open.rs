//! Opens the store, and makes sure that it is the journal that this folder has used.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::{Owner, Policy};

use super::key::{follow_in_vault, unlock};
use super::setup::{OnLoss, Setup};
use super::{Engine, Kept};
use crate::home;
use crate::home::Home;
use crate::journal::{Journal, Marker, Names, Transaction};
use crate::keyring::Keyring;
use crate::settings::Settings;
use crate::snapshot::Disk;
use crate::store::sqlite::Sqlite;
use crate::store::{KEY_CHECK, Store, StoreAt, StoreError};
use crate::tools::{Catalog, CodeFiles, OwnFiles};

impl Engine {
    /// Opens the store, making it if need be. It starts no server.
    pub async fn open(setup: Setup) -> Result<Self, StoreError> {
        let code_files = CodeFiles::new(&setup.programs);
        let Setup {
            policy,
            sources,
            store,
            on_loss,
            key,
            folder,
            state_folder,
            leave_out,
            mut own_files,
            env_values,
            pins,
            notify_on,
            notify_updates,
            confirm,
            seed,
            ..
        } = setup;
        let folder = folder.canonicalize().map_err(|error| cannot_use(&folder, &error))?;
        let state_folder = match state_folder {
            Some(path) => {
                home::make_folder(&path).and_then(|()| path.canonicalize()).map_err(|e| cannot_use(&path, &e))?
            }
            None => folder.clone(),
        };
        let is_brief = sources.iter().any(|source| source.settings().by_caller);
        let entropy = seed.map_or_else(|| home::random().map(Vec::from), |seed| Ok(seed.to_be_bytes().to_vec()));
        let names = Arc::new(Names::new(&entropy.map_err(|error| cannot_use(&folder, &error))?));
        let home = match store {
            StoreAt::Memory => Home::temporary().map_err(|error| cannot_use(&std::env::temp_dir(), &error))?,
            _ => Home::within(&state_folder),
        };
        home.make_private();
        own_files.push(home.path.clone());
        let file = if let StoreAt::Sqlite(path) = &store { Some(folder.join(path)) } else { None };
        let marker = Marker::of(&store, &state_folder)?.map(Arc::new);
        own_files.extend(marker.as_ref().map(|marker| marker.spare.clone()));
        if let (Some(marker), OnLoss::Accept) = (&marker, on_loss) {
            marker.forget()?;
        }
        let expected = marker.as_deref().filter(|marker| on_loss != OnLoss::Accept && marker.expects_journal());
        let store = connect(store, Owner(names.next()), &folder, is_brief, expected, &mut own_files).await?;
        let settings = |keys: Keyring, policy: Policy| Settings {
            notify_updates,
            ..Settings::new(keys, policy, store.owner(), notify_on.clone(), env_values.clone())
        };
        let (reporter, counted) = Default::default();
        let keyless = Journal {
            store: store.clone(),
            settings: Arc::new(settings(Keyring::locked(), Policy::default())),
            marker,
            names,
            reporter,
            counted,
        };
        let in_use = check_marker(&keyless, &home, on_loss).await?;
        let keys = unlock(&keyless, &home, key.as_deref(), in_use).await?;
        if key.is_some() {
            follow_in_vault(&folder, &keys).await;
        }
        let disk = Disk::new(folder.clone(), home, policy.limits, leave_out, &keys, keyless.reporter.clone());
        let journal = Journal { settings: Arc::new(settings(keys, policy)), ..keyless };
        record_epoch(&journal).await;
        let own_files = OwnFiles::new(&folder, own_files);
        let catalog = Catalog::new(journal.settings.clone(), folder, own_files, sources, pins, confirm);
        let kept = Kept { file, is_simulated: seed.is_some(), ..Kept::default() };
        Ok(Self::assemble(journal, catalog, disk, code_files, kept))
    }
}

/// It makes no journal in the place of one that is `expected`.
async fn connect(
    store: StoreAt,
    owner: Owner,
    folder: &Path,
    is_brief: bool,
    expected: Option<&Marker>,
    own_files: &mut Vec<PathBuf>,
) -> Result<Arc<dyn Store>, StoreError> {
    Ok(match store {
        StoreAt::Sqlite(path) => {
            let path = folder.join(path);
            if let Some(marker) = expected.filter(|_| !Sqlite::exists(&path)) {
                return Err(marker.missing());
            }
            let store = Sqlite::open(Some(&path), owner, is_brief)?;
            own_files.extend(Sqlite::files(&path.canonicalize().map_err(|error| cannot_use(&path, &error))?));
            own_files.push(path);
            Arc::new(store)
        }
        StoreAt::Memory => Arc::new(Sqlite::open(None, owner, false)?),
        StoreAt::Given(store) => store,
        #[cfg(feature = "postgres")]
        StoreAt::Postgres(url) => match expected {
            Some(marker) => {
                crate::store::postgres::open_existing(&url, owner).await?.ok_or_else(|| marker.missing())?
            }
            None => crate::store::postgres::open(&url, owner).await?,
        },
        #[cfg(not(feature = "postgres"))]
        StoreAt::Postgres(_) => {
            return Err(StoreError::Unavailable(
                "this build has no PostgreSQL store. Build it with the feature `postgres`".into(),
            ));
        }
    })
}

/// Checks that the journal is the one that this folder has used, and says whether it has a key yet.
async fn check_marker(journal: &Journal, home: &Home, on_loss: OnLoss) -> Result<bool, StoreError> {
    let expected = journal.marker.as_ref().and_then(|marker| marker.newest());
    let look = move |journal: &mut Transaction<'_>| {
        let is_whole = expected.as_ref().map_or(Ok(true), |event| journal.tables.has_event(event))?;
        Ok((journal.tables.item(KEY_CHECK)?.is_some(), journal.tables.head()?, is_whole))
    };
    let (in_use, head, is_whole) = journal.inspect(look).await?;
    match &journal.marker {
        Some(marker) if is_whole => marker.keep(home, head),
        Some(marker) if on_loss == OnLoss::Refuse => return Err(marker.outdated()),
        _ => {}
    }
    Ok(in_use)
}

/// Records a raised epoch at once, so that it revokes what waits in other processes too.
pub(super) async fn record_epoch(journal: &Journal) {
    // A store that is damaged or read-only can still be looked at, and a change would meet the same error.
    if journal
        .inspect(|journal| journal.last_policy())
        .await
        .is_ok_and(|(last, _)| last.epoch < journal.settings.policy.epoch)
    {
        _ = journal.count_in_steps().await;
        _ = journal.write(Vec::new(), |journal| journal.record_policy()).await;
    }
}

pub(super) fn cannot_use(path: &Path, error: &std::io::Error) -> StoreError {
    StoreError::Unavailable(format!("{} cannot be used: {error}", path.display()))
}
