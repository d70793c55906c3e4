import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { signInWithToken } from '../data/gateway.js';
import { Alert } from '../ui/parts.js';

export function SignIn({ refused }: { refused?: boolean }): JSX.Element {
  const [token, setToken] = useState('');
  const [error, setError] = useState<string>();
  const problem =
    error ?? (refused && 'Your sign-in has expired, its token was revoked, or it is for another cluster.');
  const submit = (event: Event): void => {
    event.preventDefault();
    signInWithToken(token.trim()).catch(({ message }: Error) => setError(message));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="console/icon.svg" alt="" />
        <h1>Sign in to Deadheat</h1>
        {problem && <Alert>{problem}</Alert>}
        <p>Open the link that this command prints:</p>
        <code class="command">deadheat console</code>
        <label for="token">Or enter a token</label>
        <input
          id="token"
          type="password"
          autocomplete="off"
          required
          onInput={({ currentTarget }) => setToken(currentTarget.value)}
        />
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="note">The token is traded for a pass that can only read what it may, and is not kept.</p>
      </form>
    </main>
  );
}
