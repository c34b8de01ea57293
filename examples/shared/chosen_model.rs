//! Lets each example run with the model named on its command line, or with none.

use std::sync::Arc;

use pawl::Notice;
use pawl::model::{Model, ModelError, Provider, Reply, Scripted};

/// The model that the arguments `PROVIDER:NAME [BASE_URL]` name, or else one that gives these replies.
pub(crate) fn or_script(replies: impl IntoIterator<Item = Reply>) -> Result<Arc<dyn Model>, ModelError> {
    let mut args = std::env::args().skip(1);
    Ok(match args.next() {
        Some(model) => Arc::new(Provider::new(&model, args.next().as_deref())?),
        None => Arc::new(Scripted::new(replies)),
    })
}

pub(crate) fn narrate(_run: &str, notice: &Notice) {
    eprintln!("{notice}");
}
