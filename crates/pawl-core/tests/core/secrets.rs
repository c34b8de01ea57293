//! Masking and sealing.

use pawl_core::{Key, Masker, Raw};

use crate::parse;

#[test]
fn a_secret_is_masked_however_a_recipient_echoes_it() {
    let masker = Masker::for_env(["tok/en é1".to_owned(), "1".to_owned()]);
    let masker = masker.with_secrets(&["card".to_owned()], &parse(r#"{"card":"4111\"1111"}"#));
    for (echo, shown) in [
        (r#"{"text":"bad tok/en é1!"}"#, r#"{"text":"bad [secret]!"}"#),
        (r#"["tok\/en \u00e91"]"#, r#"["[secret]"]"#),
        (r#""/x?t=tok%2Fen%20%C3%A91""#, r#""/x?t=[secret]""#),
        (r#""{\"said\":\"4111\\\"1111\"}""#, r#""{\"said\":\"[secret]\"}""#),
        (r#"{"deep":[{"card":7}]}"#, r#"{"deep":[{"card":"[secret]"}]}"#),
        (r#"{ "n": 1.0 }"#, r#"{ "n": 1.0 }"#),
    ] {
        assert_eq!(masker.raw(&Raw::parse(echo).unwrap()).get(), shown);
    }
}

#[test]
fn what_is_sealed_opens_only_whole_and_under_its_key() {
    let (key, other) = (Key::new(b"one"), Key::new(b"other"));
    let sealed = key.seal(b"here", "4111").unwrap();
    assert_eq!(
        (key.unseal(&sealed).as_deref(), other.unseal(&sealed), key.unseal(&sealed[2..])),
        (Some("4111"), None, None)
    );
    assert_ne!(key.seal(b"there", "4111"), Some(sealed));
    assert_ne!(key.digest("p", &[b"ab", b"c"]), key.digest("p", &[b"a", b"bc"]));
}
