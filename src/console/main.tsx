import { type JSX, render } from 'preact';
import { useState } from 'preact/hooks';
import type { Api, Report } from './data/api.ts';
import { type Choice, Databases } from './views/databases.tsx';
import { Login } from './views/login.tsx';
import { Queries } from './views/queries.tsx';
import { Events, Nodes, Statements } from './views/reports.tsx';
import { SqlBox } from './views/sql-box.tsx';

/** These read the node only while they are open. The SQL box is only hidden, so that it keeps its text. */
const REPORTS: Record<string, (props: { api: Api }) => JSX.Element> = { Queries, Statements, Events, Nodes };

function Tabs({ api }: { api: Api }): JSX.Element {
  const [tab, setTab] = useState('Databases');
  const [chosen, choose] = useState<Choice>();
  const Shown = REPORTS[tab];
  return (
    <>
      <header>
        <h1>Stint</h1>
        <nav>
          {['Databases', ...Object.keys(REPORTS), 'SQL'].map((name) => (
            <button key={name} type="button" aria-current={name === tab} onClick={() => setTab(name)}>
              {name}
            </button>
          ))}
        </nav>
        <span class="quiet">{api.me.user}</span>
        <button type="button" onClick={() => api.logOut()}>
          Log out
        </button>
      </header>
      <main>
        {tab === 'Databases' && <Databases api={api} chosen={chosen} choose={choose} />}
        {Shown && <Shown api={api} />}
        <div hidden={tab !== 'SQL'}>
          <SqlBox api={api} />
        </div>
      </main>
    </>
  );
}

function Console(): JSX.Element {
  const [{ api, cause }, setLogin] = useState<{ api?: Api; cause?: Report }>({});
  if (api) return <Tabs api={api} />;
  return <Login cause={cause} enter={(api) => setLogin({ api })} leave={(cause) => setLogin({ cause })} />;
}

render(<Console />, document.body);
