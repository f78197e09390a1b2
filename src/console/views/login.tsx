import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Api, type Report, reportOf } from '../data/api.ts';
import { Problem } from '../widgets/messages.tsx';

interface LoginProps {
  /** Why the last login ended, unless its user ended it. */
  readonly cause: Report | undefined;
  readonly enter: (api: Api) => void;
  readonly leave: (cause?: Report) => void;
}

export function Login({ cause, enter, leave }: LoginProps): JSX.Element {
  const hint = 'The node no longer accepts your login. Its password may have been changed.';
  const [failure, setFailure] = useState<Report | undefined>(cause && { ...cause, hint });
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    try {
      const api = await Api.logIn(String(form.get('user')), String(form.get('password')), leave);
      if (api.me.database === null)
        setFailure({ message: `${api.me.user} neither owns nor has been granted a database.` });
      else enter(api);
    } catch (thrown) {
      setFailure(reportOf(thrown));
    }
  };
  return (
    <section class="login">
      <form onSubmit={submit}>
        <h1>Stint</h1>
        <label>
          User
          <input name="user" autocomplete="username" required />
        </label>
        <label>
          Password
          <input name="password" type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class="main">
          Log in
        </button>
        <Problem report={failure} />
      </form>
    </section>
  );
}
