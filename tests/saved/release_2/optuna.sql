BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'texts/words+sweep-315263dc95');
INSERT INTO "studies" VALUES(2,'texts/sweep-1bfce054d5');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MAXIMIZE',2,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'scored 2 trials for 1fc7b12c69892ac9','"9e05cc389f734584be11882fcbb4ec20"');
INSERT INTO "study_user_attributes" VALUES(2,2,'scored 2 trials for a9c0a7e04b9a4246','"f6a7fbe1e6684cc7939a6093a912c670"');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_heartbeats" VALUES(1,1,'2027-01-09 18:36:49');
INSERT INTO "trial_heartbeats" VALUES(2,2,'2027-01-09 18:36:54');
INSERT INTO "trial_heartbeats" VALUES(3,3,'2027-01-09 18:41:47');
INSERT INTO "trial_heartbeats" VALUES(4,4,'2027-01-09 18:41:55');
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'ebm.max_bins',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [8, 16, 32]}}');
INSERT INTO "trial_params" VALUES(2,2,'ebm.max_bins',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [8, 16, 32]}}');
INSERT INTO "trial_params" VALUES(3,3,'ebm.max_bins',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [8, 16, 32]}}');
INSERT INTO "trial_params" VALUES(4,4,'ebm.max_bins',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [8, 16, 32]}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'worker','"9e05cc389f734584be11882fcbb4ec20"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'run_id','"7f63b114d6d84315a3b6f92ed108fca1"');
INSERT INTO "trial_user_attributes" VALUES(3,1,'accuracy','0.9333333333333333');
INSERT INTO "trial_user_attributes" VALUES(4,1,'terms','1');
INSERT INTO "trial_user_attributes" VALUES(5,1,'logits','3');
INSERT INTO "trial_user_attributes" VALUES(6,2,'worker','"9e05cc389f734584be11882fcbb4ec20"');
INSERT INTO "trial_user_attributes" VALUES(7,2,'run_id','"7c9b0cccb94a4cd3addf5e0748884ec1"');
INSERT INTO "trial_user_attributes" VALUES(8,2,'accuracy','0.9333333333333333');
INSERT INTO "trial_user_attributes" VALUES(9,2,'terms','1');
INSERT INTO "trial_user_attributes" VALUES(10,2,'logits','3');
INSERT INTO "trial_user_attributes" VALUES(11,3,'worker','"f6a7fbe1e6684cc7939a6093a912c670"');
INSERT INTO "trial_user_attributes" VALUES(12,3,'run_id','"e087a6c5829247a3962b85046bbeffef"');
INSERT INTO "trial_user_attributes" VALUES(13,3,'accuracy','0.3');
INSERT INTO "trial_user_attributes" VALUES(14,3,'terms','12');
INSERT INTO "trial_user_attributes" VALUES(15,3,'logits','180');
INSERT INTO "trial_user_attributes" VALUES(16,4,'worker','"f6a7fbe1e6684cc7939a6093a912c670"');
INSERT INTO "trial_user_attributes" VALUES(17,4,'run_id','"93c62790021c4cc4b5e2ff4d6169f80b"');
INSERT INTO "trial_user_attributes" VALUES(18,4,'accuracy','0.3');
INSERT INTO "trial_user_attributes" VALUES(19,4,'terms','12');
INSERT INTO "trial_user_attributes" VALUES(20,4,'logits','180');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,0.84444444444444444,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,0.84444444444444444,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,0.36809116809116804,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,0.36809116809116804,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-09 18:36:48.990587','2027-01-09 18:36:54.723585');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-09 18:36:54.767897','2027-01-09 18:36:56.653109');
INSERT INTO "trials" VALUES(3,0,2,'COMPLETE','2027-01-09 18:41:47.496683','2027-01-09 18:41:55.008126');
INSERT INTO "trials" VALUES(4,1,2,'COMPLETE','2027-01-09 18:41:55.065280','2027-01-09 18:41:57.471644');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
