//! The Ed25519 keys that sign the audit.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

/// Checks signatures. Written in base64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey([u8; 32]);

/// Text or bytes that are no key.
#[derive(Debug, thiserror::Error)]
#[error("not an Ed25519 key; a public key is 44 characters of base64")]
pub struct BadKey;

impl PublicKey {
    /// Whether the base64 `signature` is this key's over `message`.
    pub(super) fn signed(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        BASE64_STANDARD.decode(signature).is_ok_and(|signature| key.verify(message, &signature).is_ok())
    }
}

impl FromStr for PublicKey {
    type Err = BadKey;

    fn from_str(written: &str) -> Result<Self, BadKey> {
        BASE64_STANDARD.decode(written).ok().and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(BadKey)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&BASE64_STANDARD.encode(self.0))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = BadKey;

    fn try_from(written: String) -> Result<Self, BadKey> {
        written.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

/// Makes signatures.
pub struct SigningKey {
    pair: Ed25519KeyPair,
    public: PublicKey,
}

impl SigningKey {
    /// The key that 32 secret bytes stand for.
    pub fn from_seed(seed: &[u8]) -> Result<Self, BadKey> {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).map_err(|_| BadKey)?;
        let public = PublicKey(pair.public_key().as_ref().try_into().map_err(|_| BadKey)?);
        Ok(Self { pair, public })
    }

    /// The half that may be published.
    pub fn public(&self) -> PublicKey {
        self.public
    }

    pub(super) fn sign(&self, message: &[u8]) -> String {
        BASE64_STANDARD.encode(self.pair.sign(message))
    }
}
