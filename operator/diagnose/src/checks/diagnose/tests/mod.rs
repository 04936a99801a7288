//! The corpus holds what a real cluster produced. The other tests alter it, or limit what may be seen of it, or
//! write down what it lacks.

mod altered;
mod corpus;
mod written;
