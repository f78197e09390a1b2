# Prints what each step saw. A failure is printed too, so that one run shows all.
require 'active_record'
require 'active_record/fixtures'

ActiveRecord::Base.establish_connection(ENV.fetch('DATABASE_URL'))
ActiveRecord::Migration.verbose = false

def db = ActiveRecord::Base.connection

def step(name)
  puts name
  yield
rescue StandardError => e
  puts "FAILED #{e.class} #{e.message}"
end

def schema = ActiveRecord::SchemaDumper.dump(db, StringIO.new).string

class Author < ActiveRecord::Base
  has_many :books, dependent: :destroy
  validates :name, :email, uniqueness: { case_sensitive: false }, allow_nil: true
end

class Book < ActiveRecord::Base
  attribute :reading, :interval
  belongs_to :author, counter_cache: true
end

migrations = ActiveRecord::MigrationContext.new(File.join(__dir__, 'migrate'), ActiveRecord::SchemaMigration)

step 'migrations' do
  migrations.migrate(1)
  db.execute("INSERT INTO writers (name, age, created_at, updated_at) VALUES ('Ann', '40', now(), now())")
  first = schema
  migrations.migrate
  migrations.rollback
  raise 'the rollback left another schema' unless schema == first
  migrations.migrate
  raise 'migrations are pending' if migrations.needs_migration?
end

step 'schema.rb' do
  puts dump = schema
  File.write('schema.rb', dump)
  load 'schema.rb'
  raise 'the second dump differs' unless schema == dump
end

step 'fixtures' do
  sets = ActiveRecord::FixtureSet.create_fixtures(File.join(__dir__, 'fixtures'), %w[authors books])
  p sets.map(&:size), Book.joins(:author).order(:title).pluck(:title, :name, :tags, :data)
end

step 'transactions' do
  Author.transaction(isolation: :repeatable_read) do
    author = Author.create!(name: 'Zoë', email: 'ZOE@example.com', address: '10.0.0.1', settings: { 'a' => '1' })
    author.books.create!(title: 'Rivers', price: 9.5, tags: %w[a b], data: { n: [1] }, reading: 90.minutes, pages: 1..9,
                         cover: "\0\xff".b, flags: '101', published: Time.utc(2024, 3, 31, 12))
    p Author.new(name: 'zoë').valid?
    begin
      Author.transaction(requires_new: true) { Author.new(name: 'ZOë').save!(validate: false) }
    rescue ActiveRecord::RecordNotUnique => e
      p e.class
    end
    author.with_lock { author.update!(age: 30) }
    p Book.upsert_all([{ author_id: author.id, title: 'Rivers', price: 11 }], unique_by: %i[author_id title], returning: %w[price]).rows
    p Author.find_by(email: 'zoe@EXAMPLE.com').attributes.except('created_at', 'updated_at')
    p Book.where('tags @> ARRAY[?]::varchar[]', 'a').first.attributes.except('id')
    p Author.eager_load(:books).order(:name).limit(2).map { |each| each.books.size }, Book.group(:author_id).order(:author_id).sum(:price)
    p Author.find_each(batch_size: 1).map(&:name), Book.joins(:author).where(authors: { age: 30.. }).update_all('price = price * 2')
    author.destroy!
  end
  p Book.count
end

step 'introspection' do
  db.execute('CREATE VIEW names AS SELECT name FROM authors')
  p db.tables.sort, db.views, db.primary_keys('books'), db.pk_and_sequence_for('authors').map(&:to_s), db.schema_names
  p db.encoding, db.collation, db.ctype, db.schema_search_path, db.extension_available?('hstore'), db.index_name_exists?('books', 'by_tag')
  db.truncate_tables('books', 'authors')
  p db.reset_pk_sequence!('authors')
  db.reset!
  db.execute('DROP VIEW names')
  migrations.migrate(0)
  p db.tables.sort
end
